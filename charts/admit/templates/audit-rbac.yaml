{{- include "admit.fillBlanks" . -}}
{{- if .Values.audit.enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "admit.componentMetadata" (list . "audit") | nindent 2 }}
  {{- with (.Values.registries).serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "admit.clusterMetadata" (list . "audit") | nindent 2 }}
rules:
  {{- include "admit.readRules" . | nindent 2 }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [{{ include "admit.configurations" $ }}]
    resourceNames: [{{ include "admit.fullname" . }}]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods, replicationcontrollers, services, serviceaccounts, persistentvolumeclaims, persistentvolumes, limitranges]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: [list]
  {{- range .Values.audit.extraReads }}
  - {{ merge (dict "verbs" (list "list")) . | toJson }}
  {{- end }}
  {{- if ne .Values.audit.reports "none" }}
  # Both groups, so that a change from one to the other leaves nothing behind.
  - apiGroups: [openreports.io]
    resources: [reports, clusterreports]
    verbs: [list, create, update, delete]
  - apiGroups: [wgpolicyk8s.io]
    resources: [policyreports, clusterpolicyreports]
    verbs: [list, create, update, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "admit.componentMetadata" (list . "audit") | nindent 2 }}
rules:
  {{- include "admit.recordRules" . | nindent 2 }}
{{- include "admit.bindings" (list . "audit" list) }}
{{- end }}
