// Written by tools/merge-keys.ts. Do not edit.
import type { SchemaTable } from "../schema.js";

/** What Kubernetes 1.34.3 adds to 1.21.2. */
export const NEWER_TABLE: SchemaTable = {
  clusterScoped: [
    "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy",
    "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding",
    "flowcontrol.apiserver.k8s.io/v1 FlowSchema",
    "flowcontrol.apiserver.k8s.io/v1 PriorityLevelConfiguration",
    "networking.k8s.io/v1 IPAddress",
    "networking.k8s.io/v1 ServiceCIDR",
    "resource.k8s.io/v1 DeviceClass",
    "resource.k8s.io/v1 ResourceSlice",
    "storage.k8s.io/v1 VolumeAttributesClass",
  ],
  kinds: {
    "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy":
      "io.k8s.api.admissionregistration.v1.ValidatingAdmissionPolicy",
    "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding":
      "io.k8s.api.admissionregistration.v1.ValidatingAdmissionPolicyBinding",
    "authentication.k8s.io/v1 SelfSubjectReview": "io.k8s.api.authentication.v1.SelfSubjectReview",
    "autoscaling/v2 HorizontalPodAutoscaler": "io.k8s.api.autoscaling.v2.HorizontalPodAutoscaler",
    "flowcontrol.apiserver.k8s.io/v1 FlowSchema": "io.k8s.api.flowcontrol.v1.FlowSchema",
    "flowcontrol.apiserver.k8s.io/v1 PriorityLevelConfiguration":
      "io.k8s.api.flowcontrol.v1.PriorityLevelConfiguration",
    "networking.k8s.io/v1 IPAddress": "io.k8s.api.networking.v1.IPAddress",
    "networking.k8s.io/v1 ServiceCIDR": "io.k8s.api.networking.v1.ServiceCIDR",
    "policy/v1 Eviction": "io.k8s.api.policy.v1.Eviction",
    "resource.k8s.io/v1 DeviceClass": "io.k8s.api.resource.v1.DeviceClass",
    "resource.k8s.io/v1 ResourceClaim": "io.k8s.api.resource.v1.ResourceClaim",
    "resource.k8s.io/v1 ResourceClaimTemplate": "io.k8s.api.resource.v1.ResourceClaimTemplate",
    "resource.k8s.io/v1 ResourceSlice": "io.k8s.api.resource.v1.ResourceSlice",
    "storage.k8s.io/v1 CSIStorageCapacity": "io.k8s.api.storage.v1.CSIStorageCapacity",
    "storage.k8s.io/v1 VolumeAttributesClass": "io.k8s.api.storage.v1.VolumeAttributesClass",
  },
  types: {
    "io.k8s.api.admissionregistration.v1.MutatingWebhook": {
      matchConditions: { mergeKeys: ["name"] },
    },
    "io.k8s.api.admissionregistration.v1.MutatingWebhookConfiguration": {
      webhooks: {
        type: "io.k8s.api.admissionregistration.v1.MutatingWebhook",
        mergeKeys: ["name"],
      },
    },
    "io.k8s.api.admissionregistration.v1.ValidatingAdmissionPolicy": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.admissionregistration.v1.ValidatingAdmissionPolicySpec" },
    },
    "io.k8s.api.admissionregistration.v1.ValidatingAdmissionPolicyBinding": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.admissionregistration.v1.ValidatingAdmissionPolicySpec": {
      matchConditions: { mergeKeys: ["name"] },
      variables: { mergeKeys: ["name"] },
    },
    "io.k8s.api.admissionregistration.v1.ValidatingWebhook": {
      matchConditions: { mergeKeys: ["name"] },
    },
    "io.k8s.api.admissionregistration.v1.ValidatingWebhookConfiguration": {
      webhooks: {
        type: "io.k8s.api.admissionregistration.v1.ValidatingWebhook",
        mergeKeys: ["name"],
      },
    },
    "io.k8s.api.authentication.v1.SelfSubjectReview": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.autoscaling.v2.HorizontalPodAutoscaler": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      status: { type: "io.k8s.api.autoscaling.v2.HorizontalPodAutoscalerStatus" },
    },
    "io.k8s.api.autoscaling.v2.HorizontalPodAutoscalerStatus": {
      conditions: { mergeKeys: ["type"] },
    },
    "io.k8s.api.core.v1.EphemeralContainer": {
      ports: { mergeKeys: ["containerPort", "protocol"] },
    },
    "io.k8s.api.core.v1.PodSpec": {
      resourceClaims: { mergeKeys: ["name"] },
      schedulingGates: { mergeKeys: ["name"] },
    },
    "io.k8s.api.core.v1.PodStatus": {
      hostIPs: { mergeKeys: ["ip"] },
      resourceClaimStatuses: { mergeKeys: ["name"] },
    },
    "io.k8s.api.flowcontrol.v1.FlowSchema": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      status: { type: "io.k8s.api.flowcontrol.v1.FlowSchemaStatus" },
    },
    "io.k8s.api.flowcontrol.v1.FlowSchemaStatus": { conditions: { mergeKeys: ["type"] } },
    "io.k8s.api.flowcontrol.v1.PriorityLevelConfiguration": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      status: { type: "io.k8s.api.flowcontrol.v1.PriorityLevelConfigurationStatus" },
    },
    "io.k8s.api.flowcontrol.v1.PriorityLevelConfigurationStatus": {
      conditions: { mergeKeys: ["type"] },
    },
    "io.k8s.api.networking.v1.IPAddress": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.networking.v1.ServiceCIDR": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      status: { type: "io.k8s.api.networking.v1.ServiceCIDRStatus" },
    },
    "io.k8s.api.networking.v1.ServiceCIDRStatus": { conditions: { mergeKeys: ["type"] } },
    "io.k8s.api.policy.v1.Eviction": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.resource.v1.DeviceClass": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.resource.v1.ResourceClaim": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      status: { type: "io.k8s.api.resource.v1.ResourceClaimStatus" },
    },
    "io.k8s.api.resource.v1.ResourceClaimStatus": { reservedFor: { mergeKeys: ["uid"] } },
    "io.k8s.api.resource.v1.ResourceClaimTemplate": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.resource.v1.ResourceClaimTemplateSpec" },
    },
    "io.k8s.api.resource.v1.ResourceClaimTemplateSpec": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.resource.v1.ResourceSlice": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.storage.v1.CSIStorageCapacity": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.storage.v1.VolumeAttributesClass": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
  },
};
