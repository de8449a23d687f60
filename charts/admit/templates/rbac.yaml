{{- include "admit.fillBlanks" . -}}
{{- $name := include "admit.fullname" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "admit.metadata" (list . "") | nindent 2 }}
  {{- with (.Values.registries).serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "admit.clusterMetadata" (list . "webhook") | nindent 2 }}
rules:
  {{- include "admit.readRules" . | nindent 2 }}
  # What the API server adds to the pods of a controller, so that its template is judged as they will be.
  - apiGroups: [""]
    resources: [limitranges, serviceaccounts]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  # A Scale holds only the number of replicas, so a rule on scaling may need the object that is scaled.
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  # For the custom kinds that policies match: which versions are served, and which field a Scale sets.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  # No create: once Helm or an administrator deletes the configuration, it stays deleted.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [{{ include "admit.configurations" $ }}]
    resourceNames: [{{ $name }}]
    verbs: [list, watch, update]
  {{- if .Values.policies.customResources }}
  - apiGroups: [admit.dev]
    resources: [policies/status, policyexceptions/status]
    verbs: [patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "admit.metadata" (list . "") | nindent 2 }}
# Limited by name, create allows only a server-side apply of that one object.
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-replicas, {{ $name }}-in-force, {{ $name }}-last-good]
    verbs: [list, watch, create, patch]
  {{- if eq .Values.certificates.source "self" }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "admit.secretName" . }}]
    verbs: [list, watch, create, patch]
  {{- end }}
{{- include "admit.bindings" (list . "webhook" list) }}
