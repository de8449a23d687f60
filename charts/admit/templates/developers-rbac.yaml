{{- include "admit.fillBlanks" . -}}
{{- /* With --reuse-values, an upgrade from a release that had no `developers` still has none. */ -}}
{{- with (.Values.developers).subjects -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "admit.clusterMetadata" (list $ "developers") | nindent 2 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [{{ include "admit.configurations" $ }}]
    verbs: [get, list]
  {{- include "admit.policyResourceRules" (list $ "get, list") | trim | nindent 2 }}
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
  {{- include "admit.componentMetadata" (list $ "developers") | nindent 2 }}
rules:
  {{- include "admit.recordRules" $ | nindent 2 }}
{{- include "admit.bindings" (list $ "developers" .) }}
{{- end }}
