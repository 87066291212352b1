apiVersion: v2
name: cilium
version: 1.20.0
description: A small stand-in for Cilium's chart, so that the demo needs no download
