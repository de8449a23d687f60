{{/* RBAC rules for reading policies, and what policies read. */}}
{{- define "admit.readRules" -}}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
{{- include "admit.policyResourceRules" (list . "list, watch") }}
{{- range include "admit.builtinReads" . | fromJsonArray }}
- {{ toJson . }}
{{- end }}
{{- range .Values.rbac.extraReads }}
- {{ merge (dict "verbs" (list "get" "list" "watch")) . | toJson }}
{{- end }}
{{- if .Values.rbac.subjectAccessReviews }}
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}
{{- end -}}

{{/* RBAC rules for the kinds of policies and exceptions that are loaded. Takes (list $ VERBS). */}}
{{- define "admit.policyResourceRules" -}}
{{- $policies := (first .).Values.policies -}}
{{- if $policies.customResources }}
- apiGroups: [admit.dev]
  resources: [policies, policyexceptions]
  verbs: [{{ last . }}]
{{- end }}
{{- if $policies.kyverno }}
- apiGroups: [kyverno.io]
  resources: [clusterpolicies, policies{{ if $policies.kyvernoExceptionNamespaces }}, policyexceptions{{ end }}]
  verbs: [{{ last . }}]
{{- end }}
{{- end -}}

{{/* A list of the RBAC rules for the data of the bundled policies that are turned on. */}}
{{- define "admit.builtinReads" -}}
{{- $reads := .Files.Get "files/reads.yaml" | fromYaml -}}
{{- $needed := list -}}
{{- range $name, $action := include "admit.builtinActions" . | fromJson -}}
{{- if ne $action "Disabled" }}{{ $needed = concat $needed (get $reads $name | default list) }}{{ end -}}
{{- end -}}
{{- $needed | default list | uniq | toJson -}}
{{- end -}}

{{/* RBAC rules for the replicas' record of what they enforce, and the policy files that it is compared with. */}}
{{- define "admit.recordRules" -}}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames:
    {{- range list "replicas" "in-force" "last-good" }}
    - {{ include "admit.fullname" $ }}-{{ . }}
    {{- end }}
    {{- range include "admit.policyConfigMaps" . | fromJsonArray }}
    - {{ quote . }}
    {{- end }}
  verbs: [get]
{{- end -}}

{{/* Binds a component's ClusterRole and its Role. Takes (list $ COMPONENT SUBJECTS), with no subjects for its own account. */}}
{{- define "admit.bindings" -}}
{{- $root := first . -}}
{{- $metadata := include "admit.componentMetadata" (slice . 0 2) | fromYaml -}}
{{- $account := dict "kind" "ServiceAccount" "name" $metadata.name "namespace" $root.Release.Namespace -}}
{{- $subjects := last . | default (list $account) -}}
{{- range $kind, $own := dict "ClusterRole" (omit $metadata "namespace") "Role" $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $own | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $own.name }}}
subjects: {{ toJson $subjects }}
{{- end }}
{{- end -}}
