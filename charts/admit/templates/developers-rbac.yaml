{{- /* With --reuse-values, an upgrade from a release that had no `developers` still has none. */ -}}
{{- with (.Values.developers).subjects -}}
{{- $webhook := include "admit.fullname" $ -}}
{{- $name := printf "%s-developers" $webhook -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "admit.labels" (list $ "developers") | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [{{ include "admit.configurations" $ }}]
    verbs: [get, list]
  {{- if $.Values.policies.customResources }}
  - apiGroups: [admit.dev]
    resources: [policies, policyexceptions]
    verbs: [get, list]
  {{- end }}
  {{- if $.Values.policies.kyverno }}
  - apiGroups: [kyverno.io]
    resources: [clusterpolicies, policies{{ if $.Values.policies.kyvernoExceptionNamespaces }}, policyexceptions{{ end }}]
    verbs: [get, list]
  {{- end }}
  # Selectors test namespaces, and the API server fills in defaults from the rest.
  - apiGroups: [""]
    resources: [namespaces, limitranges]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  {{- range $group, $classes := dict "networking" "ingress" "node" "runtime" "scheduling" "priority" "storage" "storage" }}
  - apiGroups: [{{ $group }}.k8s.io]
    resources: [{{ $classes }}classes]
    verbs: [get, list]
  {{- end }}
  {{- /* What policies read, less all that could reach a Secret. A get of a subresource can open a shell. */}}
  {{- range $read := concat (include "admit.builtinReads" $ | fromJsonArray) ($.Values.rbac.extraReads | default list) }}
  {{- $core := or (has "" $read.apiGroups) (has "*" $read.apiGroups) }}
  {{- $resources := list }}
  {{- range $read.resources }}
  {{- if not (or (contains "/" .) (eq . "*") (and $core (eq . "secrets"))) }}
  {{- $resources = append $resources . }}
  {{- end }}
  {{- end }}
  {{- if $resources }}
  - {{ merge (dict "verbs" (list "get" "list") "resources" $resources) $read | toJson }}
  {{- end }}
  {{- end }}
  {{- range $.Values.developers.storedObjects }}
  - {{ merge (dict "verbs" (list "get")) . | toJson }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "admit.labels" (list $ "developers") | nindent 4 }}
rules:
  {{- include "admit.recordRules" $ | nindent 2 }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "admit.labels" (list $ "developers") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects: {{ toJson $.Values.developers.subjects }}
{{- end }}
{{- end }}
