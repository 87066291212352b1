// Written by tools/merge-keys.ts. Do not edit.
import type { SchemaTable } from "../schema.js";

/** Kubernetes 1.21.2, as in kustomize. */
export const KUSTOMIZE_TABLE: SchemaTable = {
  clusterScoped: [
    "admissionregistration.k8s.io/v1 MutatingWebhookConfiguration",
    "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration",
    "admissionregistration.k8s.io/v1beta1 MutatingWebhookConfiguration",
    "admissionregistration.k8s.io/v1beta1 ValidatingWebhookConfiguration",
    "apiextensions.k8s.io/v1 CustomResourceDefinition",
    "apiextensions.k8s.io/v1beta1 CustomResourceDefinition",
    "apiregistration.k8s.io/v1 APIService",
    "apiregistration.k8s.io/v1beta1 APIService",
    "certificates.k8s.io/v1 CertificateSigningRequest",
    "certificates.k8s.io/v1beta1 CertificateSigningRequest",
    "flowcontrol.apiserver.k8s.io/v1beta1 FlowSchema",
    "flowcontrol.apiserver.k8s.io/v1beta1 PriorityLevelConfiguration",
    "networking.k8s.io/v1 IngressClass",
    "networking.k8s.io/v1beta1 IngressClass",
    "node.k8s.io/v1 RuntimeClass",
    "node.k8s.io/v1beta1 RuntimeClass",
    "policy/v1beta1 PodSecurityPolicy",
    "rbac.authorization.k8s.io/v1 ClusterRole",
    "rbac.authorization.k8s.io/v1 ClusterRoleBinding",
    "rbac.authorization.k8s.io/v1beta1 ClusterRole",
    "rbac.authorization.k8s.io/v1beta1 ClusterRoleBinding",
    "scheduling.k8s.io/v1 PriorityClass",
    "scheduling.k8s.io/v1beta1 PriorityClass",
    "storage.k8s.io/v1 CSIDriver",
    "storage.k8s.io/v1 CSINode",
    "storage.k8s.io/v1 StorageClass",
    "storage.k8s.io/v1 VolumeAttachment",
    "storage.k8s.io/v1beta1 CSIDriver",
    "storage.k8s.io/v1beta1 CSINode",
    "storage.k8s.io/v1beta1 StorageClass",
    "storage.k8s.io/v1beta1 VolumeAttachment",
    "v1 ComponentStatus",
    "v1 Namespace",
    "v1 Node",
    "v1 NodeProxyOptions",
    "v1 PersistentVolume",
  ],
  kinds: {
    "admissionregistration.k8s.io/v1 MutatingWebhookConfiguration":
      "io.k8s.api.admissionregistration.v1.MutatingWebhookConfiguration",
    "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration":
      "io.k8s.api.admissionregistration.v1.ValidatingWebhookConfiguration",
    "admissionregistration.k8s.io/v1beta1 MutatingWebhookConfiguration":
      "io.k8s.api.admissionregistration.v1beta1.MutatingWebhookConfiguration",
    "admissionregistration.k8s.io/v1beta1 ValidatingWebhookConfiguration":
      "io.k8s.api.admissionregistration.v1beta1.ValidatingWebhookConfiguration",
    "apiextensions.k8s.io/v1 CustomResourceDefinition":
      "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1.CustomResourceDefinition",
    "apiextensions.k8s.io/v1beta1 CustomResourceDefinition":
      "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1beta1.CustomResourceDefinition",
    "apiregistration.k8s.io/v1 APIService":
      "io.k8s.kube-aggregator.pkg.apis.apiregistration.v1.APIService",
    "apiregistration.k8s.io/v1beta1 APIService":
      "io.k8s.kube-aggregator.pkg.apis.apiregistration.v1beta1.APIService",
    "apps/v1 ControllerRevision": "io.k8s.api.apps.v1.ControllerRevision",
    "apps/v1 DaemonSet": "io.k8s.api.apps.v1.DaemonSet",
    "apps/v1 Deployment": "io.k8s.api.apps.v1.Deployment",
    "apps/v1 ReplicaSet": "io.k8s.api.apps.v1.ReplicaSet",
    "apps/v1 StatefulSet": "io.k8s.api.apps.v1.StatefulSet",
    "authentication.k8s.io/v1 TokenRequest": "io.k8s.api.authentication.v1.TokenRequest",
    "authentication.k8s.io/v1 TokenReview": "io.k8s.api.authentication.v1.TokenReview",
    "authentication.k8s.io/v1beta1 TokenReview": "io.k8s.api.authentication.v1beta1.TokenReview",
    "authorization.k8s.io/v1 LocalSubjectAccessReview":
      "io.k8s.api.authorization.v1.LocalSubjectAccessReview",
    "authorization.k8s.io/v1 SelfSubjectAccessReview":
      "io.k8s.api.authorization.v1.SelfSubjectAccessReview",
    "authorization.k8s.io/v1 SelfSubjectRulesReview":
      "io.k8s.api.authorization.v1.SelfSubjectRulesReview",
    "authorization.k8s.io/v1 SubjectAccessReview":
      "io.k8s.api.authorization.v1.SubjectAccessReview",
    "authorization.k8s.io/v1beta1 LocalSubjectAccessReview":
      "io.k8s.api.authorization.v1beta1.LocalSubjectAccessReview",
    "authorization.k8s.io/v1beta1 SelfSubjectAccessReview":
      "io.k8s.api.authorization.v1beta1.SelfSubjectAccessReview",
    "authorization.k8s.io/v1beta1 SelfSubjectRulesReview":
      "io.k8s.api.authorization.v1beta1.SelfSubjectRulesReview",
    "authorization.k8s.io/v1beta1 SubjectAccessReview":
      "io.k8s.api.authorization.v1beta1.SubjectAccessReview",
    "autoscaling/v1 HorizontalPodAutoscaler": "io.k8s.api.autoscaling.v1.HorizontalPodAutoscaler",
    "autoscaling/v1 Scale": "io.k8s.api.autoscaling.v1.Scale",
    "autoscaling/v2beta1 HorizontalPodAutoscaler":
      "io.k8s.api.autoscaling.v2beta1.HorizontalPodAutoscaler",
    "autoscaling/v2beta2 HorizontalPodAutoscaler":
      "io.k8s.api.autoscaling.v2beta2.HorizontalPodAutoscaler",
    "batch/v1 CronJob": "io.k8s.api.batch.v1.CronJob",
    "batch/v1 Job": "io.k8s.api.batch.v1.Job",
    "batch/v1beta1 CronJob": "io.k8s.api.batch.v1beta1.CronJob",
    "certificates.k8s.io/v1 CertificateSigningRequest":
      "io.k8s.api.certificates.v1.CertificateSigningRequest",
    "certificates.k8s.io/v1beta1 CertificateSigningRequest":
      "io.k8s.api.certificates.v1beta1.CertificateSigningRequest",
    "coordination.k8s.io/v1 Lease": "io.k8s.api.coordination.v1.Lease",
    "coordination.k8s.io/v1beta1 Lease": "io.k8s.api.coordination.v1beta1.Lease",
    "discovery.k8s.io/v1 EndpointSlice": "io.k8s.api.discovery.v1.EndpointSlice",
    "discovery.k8s.io/v1beta1 EndpointSlice": "io.k8s.api.discovery.v1beta1.EndpointSlice",
    "events.k8s.io/v1 Event": "io.k8s.api.events.v1.Event",
    "events.k8s.io/v1beta1 Event": "io.k8s.api.events.v1beta1.Event",
    "extensions/v1beta1 Ingress": "io.k8s.api.extensions.v1beta1.Ingress",
    "flowcontrol.apiserver.k8s.io/v1beta1 FlowSchema": "io.k8s.api.flowcontrol.v1beta1.FlowSchema",
    "flowcontrol.apiserver.k8s.io/v1beta1 PriorityLevelConfiguration":
      "io.k8s.api.flowcontrol.v1beta1.PriorityLevelConfiguration",
    "networking.k8s.io/v1 Ingress": "io.k8s.api.networking.v1.Ingress",
    "networking.k8s.io/v1 IngressClass": "io.k8s.api.networking.v1.IngressClass",
    "networking.k8s.io/v1 NetworkPolicy": "io.k8s.api.networking.v1.NetworkPolicy",
    "networking.k8s.io/v1beta1 Ingress": "io.k8s.api.networking.v1beta1.Ingress",
    "networking.k8s.io/v1beta1 IngressClass": "io.k8s.api.networking.v1beta1.IngressClass",
    "node.k8s.io/v1 RuntimeClass": "io.k8s.api.node.v1.RuntimeClass",
    "node.k8s.io/v1beta1 RuntimeClass": "io.k8s.api.node.v1beta1.RuntimeClass",
    "policy/v1 PodDisruptionBudget": "io.k8s.api.policy.v1.PodDisruptionBudget",
    "policy/v1beta1 Eviction": "io.k8s.api.policy.v1beta1.Eviction",
    "policy/v1beta1 PodDisruptionBudget": "io.k8s.api.policy.v1beta1.PodDisruptionBudget",
    "policy/v1beta1 PodSecurityPolicy": "io.k8s.api.policy.v1beta1.PodSecurityPolicy",
    "rbac.authorization.k8s.io/v1 ClusterRole": "io.k8s.api.rbac.v1.ClusterRole",
    "rbac.authorization.k8s.io/v1 ClusterRoleBinding": "io.k8s.api.rbac.v1.ClusterRoleBinding",
    "rbac.authorization.k8s.io/v1 Role": "io.k8s.api.rbac.v1.Role",
    "rbac.authorization.k8s.io/v1 RoleBinding": "io.k8s.api.rbac.v1.RoleBinding",
    "rbac.authorization.k8s.io/v1beta1 ClusterRole": "io.k8s.api.rbac.v1beta1.ClusterRole",
    "rbac.authorization.k8s.io/v1beta1 ClusterRoleBinding":
      "io.k8s.api.rbac.v1beta1.ClusterRoleBinding",
    "rbac.authorization.k8s.io/v1beta1 Role": "io.k8s.api.rbac.v1beta1.Role",
    "rbac.authorization.k8s.io/v1beta1 RoleBinding": "io.k8s.api.rbac.v1beta1.RoleBinding",
    "scheduling.k8s.io/v1 PriorityClass": "io.k8s.api.scheduling.v1.PriorityClass",
    "scheduling.k8s.io/v1beta1 PriorityClass": "io.k8s.api.scheduling.v1beta1.PriorityClass",
    "storage.k8s.io/v1 CSIDriver": "io.k8s.api.storage.v1.CSIDriver",
    "storage.k8s.io/v1 CSINode": "io.k8s.api.storage.v1.CSINode",
    "storage.k8s.io/v1 StorageClass": "io.k8s.api.storage.v1.StorageClass",
    "storage.k8s.io/v1 VolumeAttachment": "io.k8s.api.storage.v1.VolumeAttachment",
    "storage.k8s.io/v1beta1 CSIDriver": "io.k8s.api.storage.v1beta1.CSIDriver",
    "storage.k8s.io/v1beta1 CSINode": "io.k8s.api.storage.v1beta1.CSINode",
    "storage.k8s.io/v1beta1 CSIStorageCapacity": "io.k8s.api.storage.v1beta1.CSIStorageCapacity",
    "storage.k8s.io/v1beta1 StorageClass": "io.k8s.api.storage.v1beta1.StorageClass",
    "storage.k8s.io/v1beta1 VolumeAttachment": "io.k8s.api.storage.v1beta1.VolumeAttachment",
    "v1 Binding": "io.k8s.api.core.v1.Binding",
    "v1 ComponentStatus": "io.k8s.api.core.v1.ComponentStatus",
    "v1 ConfigMap": "io.k8s.api.core.v1.ConfigMap",
    "v1 Endpoints": "io.k8s.api.core.v1.Endpoints",
    "v1 Event": "io.k8s.api.core.v1.Event",
    "v1 LimitRange": "io.k8s.api.core.v1.LimitRange",
    "v1 Namespace": "io.k8s.api.core.v1.Namespace",
    "v1 Node": "io.k8s.api.core.v1.Node",
    "v1 PersistentVolume": "io.k8s.api.core.v1.PersistentVolume",
    "v1 PersistentVolumeClaim": "io.k8s.api.core.v1.PersistentVolumeClaim",
    "v1 Pod": "io.k8s.api.core.v1.Pod",
    "v1 PodTemplate": "io.k8s.api.core.v1.PodTemplate",
    "v1 ReplicationController": "io.k8s.api.core.v1.ReplicationController",
    "v1 ResourceQuota": "io.k8s.api.core.v1.ResourceQuota",
    "v1 Secret": "io.k8s.api.core.v1.Secret",
    "v1 Service": "io.k8s.api.core.v1.Service",
    "v1 ServiceAccount": "io.k8s.api.core.v1.ServiceAccount",
  },
  types: {
    "io.k8s.api.admissionregistration.v1.MutatingWebhookConfiguration": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      webhooks: { mergeKeys: ["name"] },
    },
    "io.k8s.api.admissionregistration.v1.ValidatingWebhookConfiguration": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      webhooks: { mergeKeys: ["name"] },
    },
    "io.k8s.api.admissionregistration.v1beta1.MutatingWebhookConfiguration": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      webhooks: { mergeKeys: ["name"] },
    },
    "io.k8s.api.admissionregistration.v1beta1.ValidatingWebhookConfiguration": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      webhooks: { mergeKeys: ["name"] },
    },
    "io.k8s.api.apps.v1.ControllerRevision": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.apps.v1.DaemonSet": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.apps.v1.DaemonSetSpec" },
      status: { type: "io.k8s.api.apps.v1.DaemonSetStatus" },
    },
    "io.k8s.api.apps.v1.DaemonSetSpec": {
      template: { type: "io.k8s.api.core.v1.PodTemplateSpec" },
    },
    "io.k8s.api.apps.v1.DaemonSetStatus": { conditions: { mergeKeys: ["type"] } },
    "io.k8s.api.apps.v1.Deployment": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.apps.v1.DeploymentSpec" },
      status: { type: "io.k8s.api.apps.v1.DeploymentStatus" },
    },
    "io.k8s.api.apps.v1.DeploymentSpec": {
      template: { type: "io.k8s.api.core.v1.PodTemplateSpec" },
    },
    "io.k8s.api.apps.v1.DeploymentStatus": { conditions: { mergeKeys: ["type"] } },
    "io.k8s.api.apps.v1.ReplicaSet": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.apps.v1.ReplicaSetSpec" },
      status: { type: "io.k8s.api.apps.v1.ReplicaSetStatus" },
    },
    "io.k8s.api.apps.v1.ReplicaSetSpec": {
      template: { type: "io.k8s.api.core.v1.PodTemplateSpec" },
    },
    "io.k8s.api.apps.v1.ReplicaSetStatus": { conditions: { mergeKeys: ["type"] } },
    "io.k8s.api.apps.v1.StatefulSet": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.apps.v1.StatefulSetSpec" },
      status: { type: "io.k8s.api.apps.v1.StatefulSetStatus" },
    },
    "io.k8s.api.apps.v1.StatefulSetSpec": {
      template: { type: "io.k8s.api.core.v1.PodTemplateSpec" },
    },
    "io.k8s.api.apps.v1.StatefulSetStatus": { conditions: { mergeKeys: ["type"] } },
    "io.k8s.api.authentication.v1.TokenRequest": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.authentication.v1.TokenReview": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.authentication.v1beta1.TokenReview": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.authorization.v1.LocalSubjectAccessReview": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.authorization.v1.SelfSubjectAccessReview": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.authorization.v1.SelfSubjectRulesReview": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.authorization.v1.SubjectAccessReview": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.authorization.v1beta1.LocalSubjectAccessReview": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.authorization.v1beta1.SelfSubjectAccessReview": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.authorization.v1beta1.SelfSubjectRulesReview": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.authorization.v1beta1.SubjectAccessReview": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.autoscaling.v1.HorizontalPodAutoscaler": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.autoscaling.v1.Scale": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.autoscaling.v2beta1.HorizontalPodAutoscaler": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.autoscaling.v2beta2.HorizontalPodAutoscaler": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.batch.v1.CronJob": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.batch.v1.CronJobSpec" },
    },
    "io.k8s.api.batch.v1.CronJobSpec": {
      jobTemplate: { type: "io.k8s.api.batch.v1.JobTemplateSpec" },
    },
    "io.k8s.api.batch.v1.Job": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.batch.v1.JobSpec" },
      status: { type: "io.k8s.api.batch.v1.JobStatus" },
    },
    "io.k8s.api.batch.v1.JobSpec": { template: { type: "io.k8s.api.core.v1.PodTemplateSpec" } },
    "io.k8s.api.batch.v1.JobStatus": { conditions: { mergeKeys: ["type"] } },
    "io.k8s.api.batch.v1.JobTemplateSpec": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.batch.v1.JobSpec" },
    },
    "io.k8s.api.batch.v1beta1.CronJob": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.batch.v1beta1.CronJobSpec" },
    },
    "io.k8s.api.batch.v1beta1.CronJobSpec": {
      jobTemplate: { type: "io.k8s.api.batch.v1beta1.JobTemplateSpec" },
    },
    "io.k8s.api.batch.v1beta1.JobTemplateSpec": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.batch.v1.JobSpec" },
    },
    "io.k8s.api.certificates.v1.CertificateSigningRequest": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.certificates.v1beta1.CertificateSigningRequest": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.coordination.v1.Lease": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.coordination.v1beta1.Lease": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.core.v1.Binding": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.core.v1.ComponentStatus": {
      conditions: { mergeKeys: ["type"] },
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.core.v1.ConfigMap": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.core.v1.Container": {
      env: { mergeKeys: ["name"] },
      ports: { mergeKeys: ["containerPort", "protocol"] },
      volumeDevices: { mergeKeys: ["devicePath"] },
      volumeMounts: { mergeKeys: ["mountPath"] },
    },
    "io.k8s.api.core.v1.Endpoints": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.core.v1.EphemeralContainer": {
      env: { mergeKeys: ["name"] },
      volumeDevices: { mergeKeys: ["devicePath"] },
      volumeMounts: { mergeKeys: ["mountPath"] },
    },
    "io.k8s.api.core.v1.EphemeralVolumeSource": {
      volumeClaimTemplate: { type: "io.k8s.api.core.v1.PersistentVolumeClaimTemplate" },
    },
    "io.k8s.api.core.v1.Event": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.core.v1.LimitRange": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.core.v1.Namespace": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      status: { type: "io.k8s.api.core.v1.NamespaceStatus" },
    },
    "io.k8s.api.core.v1.NamespaceStatus": { conditions: { mergeKeys: ["type"] } },
    "io.k8s.api.core.v1.Node": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.core.v1.NodeSpec" },
      status: { type: "io.k8s.api.core.v1.NodeStatus" },
    },
    "io.k8s.api.core.v1.NodeSpec": { podCIDRs: { mergeKeys: [] } },
    "io.k8s.api.core.v1.NodeStatus": {
      addresses: { mergeKeys: ["type"] },
      conditions: { mergeKeys: ["type"] },
    },
    "io.k8s.api.core.v1.PersistentVolume": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.core.v1.PersistentVolumeClaim": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      status: { type: "io.k8s.api.core.v1.PersistentVolumeClaimStatus" },
    },
    "io.k8s.api.core.v1.PersistentVolumeClaimStatus": { conditions: { mergeKeys: ["type"] } },
    "io.k8s.api.core.v1.PersistentVolumeClaimTemplate": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.core.v1.Pod": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.core.v1.PodSpec" },
      status: { type: "io.k8s.api.core.v1.PodStatus" },
    },
    "io.k8s.api.core.v1.PodSpec": {
      containers: { type: "io.k8s.api.core.v1.Container", mergeKeys: ["name"] },
      ephemeralContainers: { type: "io.k8s.api.core.v1.EphemeralContainer", mergeKeys: ["name"] },
      hostAliases: { mergeKeys: ["ip"] },
      imagePullSecrets: { mergeKeys: ["name"] },
      initContainers: { type: "io.k8s.api.core.v1.Container", mergeKeys: ["name"] },
      topologySpreadConstraints: { mergeKeys: ["topologyKey", "whenUnsatisfiable"] },
      volumes: { type: "io.k8s.api.core.v1.Volume", mergeKeys: ["name"] },
    },
    "io.k8s.api.core.v1.PodStatus": {
      conditions: { mergeKeys: ["type"] },
      podIPs: { mergeKeys: ["ip"] },
    },
    "io.k8s.api.core.v1.PodTemplate": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      template: { type: "io.k8s.api.core.v1.PodTemplateSpec" },
    },
    "io.k8s.api.core.v1.PodTemplateSpec": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.core.v1.PodSpec" },
    },
    "io.k8s.api.core.v1.ReplicationController": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.core.v1.ReplicationControllerSpec" },
      status: { type: "io.k8s.api.core.v1.ReplicationControllerStatus" },
    },
    "io.k8s.api.core.v1.ReplicationControllerSpec": {
      template: { type: "io.k8s.api.core.v1.PodTemplateSpec" },
    },
    "io.k8s.api.core.v1.ReplicationControllerStatus": { conditions: { mergeKeys: ["type"] } },
    "io.k8s.api.core.v1.ResourceQuota": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.core.v1.Secret": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.core.v1.Service": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.core.v1.ServiceSpec" },
      status: { type: "io.k8s.api.core.v1.ServiceStatus" },
    },
    "io.k8s.api.core.v1.ServiceAccount": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      secrets: { mergeKeys: ["name"] },
    },
    "io.k8s.api.core.v1.ServiceSpec": { ports: { mergeKeys: ["port", "protocol"] } },
    "io.k8s.api.core.v1.ServiceStatus": { conditions: { mergeKeys: ["type"] } },
    "io.k8s.api.core.v1.Volume": {
      ephemeral: { type: "io.k8s.api.core.v1.EphemeralVolumeSource" },
    },
    "io.k8s.api.discovery.v1.EndpointSlice": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.discovery.v1beta1.EndpointSlice": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.events.v1.Event": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.events.v1beta1.Event": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.extensions.v1beta1.Ingress": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.flowcontrol.v1beta1.FlowSchema": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.flowcontrol.v1beta1.PriorityLevelConfiguration": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.networking.v1.Ingress": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.networking.v1.IngressClass": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.networking.v1.NetworkPolicy": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.networking.v1beta1.Ingress": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.networking.v1beta1.IngressClass": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.node.v1.RuntimeClass": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.node.v1beta1.RuntimeClass": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.policy.v1.PodDisruptionBudget": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      status: { type: "io.k8s.api.policy.v1.PodDisruptionBudgetStatus" },
    },
    "io.k8s.api.policy.v1.PodDisruptionBudgetStatus": { conditions: { mergeKeys: ["type"] } },
    "io.k8s.api.policy.v1beta1.Eviction": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.policy.v1beta1.PodDisruptionBudget": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      status: { type: "io.k8s.api.policy.v1beta1.PodDisruptionBudgetStatus" },
    },
    "io.k8s.api.policy.v1beta1.PodDisruptionBudgetStatus": { conditions: { mergeKeys: ["type"] } },
    "io.k8s.api.policy.v1beta1.PodSecurityPolicy": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.rbac.v1.ClusterRole": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.rbac.v1.ClusterRoleBinding": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.rbac.v1.Role": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.rbac.v1.RoleBinding": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.rbac.v1beta1.ClusterRole": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.rbac.v1beta1.ClusterRoleBinding": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.rbac.v1beta1.Role": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.rbac.v1beta1.RoleBinding": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.scheduling.v1.PriorityClass": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.scheduling.v1beta1.PriorityClass": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.storage.v1.CSIDriver": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.storage.v1.CSINode": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.storage.v1.CSINodeSpec" },
    },
    "io.k8s.api.storage.v1.CSINodeSpec": { drivers: { mergeKeys: ["name"] } },
    "io.k8s.api.storage.v1.StorageClass": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.storage.v1.VolumeAttachment": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.storage.v1beta1.CSIDriver": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.storage.v1beta1.CSINode": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      spec: { type: "io.k8s.api.storage.v1beta1.CSINodeSpec" },
    },
    "io.k8s.api.storage.v1beta1.CSINodeSpec": { drivers: { mergeKeys: ["name"] } },
    "io.k8s.api.storage.v1beta1.CSIStorageCapacity": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.storage.v1beta1.StorageClass": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.api.storage.v1beta1.VolumeAttachment": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1.CustomResourceDefinition": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1beta1.CustomResourceDefinition": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
    },
    "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta": {
      finalizers: { mergeKeys: [] },
      ownerReferences: { mergeKeys: ["uid"] },
    },
    "io.k8s.kube-aggregator.pkg.apis.apiregistration.v1.APIService": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      status: { type: "io.k8s.kube-aggregator.pkg.apis.apiregistration.v1.APIServiceStatus" },
    },
    "io.k8s.kube-aggregator.pkg.apis.apiregistration.v1.APIServiceStatus": {
      conditions: { mergeKeys: ["type"] },
    },
    "io.k8s.kube-aggregator.pkg.apis.apiregistration.v1beta1.APIService": {
      metadata: { type: "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
      status: { type: "io.k8s.kube-aggregator.pkg.apis.apiregistration.v1beta1.APIServiceStatus" },
    },
    "io.k8s.kube-aggregator.pkg.apis.apiregistration.v1beta1.APIServiceStatus": {
      conditions: { mergeKeys: ["type"] },
    },
  },
};
