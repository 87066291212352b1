apiVersion: v2
name: cert-manager
version: 1.0.0
description: A small stand-in for cert-manager's chart, so that the demo needs no download
