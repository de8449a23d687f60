{{/* Short enough to leave room for a suffix. */}}
{{- define "admit.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-admit" .Release.Name) (contains "admit" .Release.Name) -}}
{{- default $name .Values.fullnameOverride | trunc 48 | trimSuffix "-" -}}
{{- end -}}

{{/* These two take (list $ COMPONENT). */}}
{{- define "admit.selectorLabels" -}}
app.kubernetes.io/name: admit
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "admit.labels" -}}
{{- $root := first . -}}
{{ include "admit.selectorLabels" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end -}}

{{/* The metadata of a namespaced object of the webhook. Takes (list $ SUFFIX). */}}
{{- define "admit.metadata" -}}
{{- $root := first . -}}
name: {{ include "admit.fullname" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "admit.labels" (list $root "webhook") | nindent 2 }}
{{- end -}}

{{- define "admit.clusterMetadata" -}}
name: {{ include "admit.fullname" . }}
labels:
  {{- include "admit.labels" (list . "webhook") | nindent 2 }}
{{- end -}}

{{/*
The release's cluster-scoped objects, which are never sent to Admit, as GROUP/RESOURCE/NAME with commas between. Those
that the values turn off are listed too: Helm creates an object before it updates the webhook, and deletes one after.
*/}}
{{- define "admit.releaseObjects" -}}
{{- $name := include "admit.fullname" . -}}
{{- range list "clusterroles" "clusterrolebindings" -}}
rbac.authorization.k8s.io/{{ . }}/{{ $name }},rbac.authorization.k8s.io/{{ . }}/{{ $name }}-audit,
{{- "" -}}
rbac.authorization.k8s.io/{{ . }}/{{ $name }}-developers,
{{- end -}}
{{- range list "policies" "policyexceptions" -}}
apiextensions.k8s.io/customresourcedefinitions/{{ . }}.admit.dev,
{{- end -}}
scheduling.k8s.io/priorityclasses/{{ $name }}
{{- end -}}

{{/* Not empty if mutation is on. `helm upgrade --reuse-values` from a release without the value leaves it unset. */}}
{{- define "admit.mutates" -}}
{{- if (default dict .Values.mutation).enabled }}true{{ end -}}
{{- end -}}

{{/* The resources of the release's webhook configurations. */}}
{{- define "admit.configurations" -}}
validatingwebhookconfigurations{{ if include "admit.mutates" . }}, mutatingwebhookconfigurations{{ end }}
{{- end -}}

{{/* What every container has in common. */}}
{{- define "admit.container" -}}
{{- $repository := required "set image.repository to where you pushed the image: docker build -t REPOSITORY:TAG ." .Values.image.repository -}}
image: "{{ $repository }}:{{ default .Chart.AppVersion .Values.image.tag }}{{ with .Values.image.digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end -}}

{{/* What every pod's spec has in common. */}}
{{- define "admit.pod" -}}
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end -}}

{{/*
By bundled policy, its action. One that is named by itself has the action given there; one that is in several sets
has the strictest of theirs.
*/}}
{{- define "admit.builtinActions" -}}
{{- $sets := .Files.Get "files/builtin.yaml" | fromYaml -}}
{{- $actions := dict -}}
{{- range $wanted := list "Audit" "Warn" "Deny" -}}
  {{- range $name, $action := $.Values.policies.builtin -}}
    {{- if eq $action $wanted -}}
      {{- range get $sets $name | default list }}{{ $_ := set $actions . $action }}{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $known := list -}}
{{- range $sets }}{{ $known = concat $known . }}{{ end -}}
{{- range $name, $action := .Values.policies.builtin -}}
  {{- if has $name $known -}}
    {{- $_ := set $actions $name $action -}}
  {{- else if not (hasKey $sets $name) -}}
    {{- fail (printf "policies.builtin: nothing bundled is named %q; the sets are %s" $name (keys $sets | sortAlpha | join ", ")) -}}
  {{- end -}}
{{- end -}}
{{- toJson $actions -}}
{{- end -}}

{{/*
The entries of the policies ConfigMap; nothing if there are none. A bundled policy keeps its name, so that an
exception written for `-p builtin:...` applies in the cluster too.
*/}}
{{- define "admit.policyFiles" -}}
{{- $tuning := include "admit.builtinTuning" . | fromJson -}}
{{- range $name, $action := include "admit.builtinActions" . | fromJson }}
{{- if ne $action "Disabled" }}
builtin.{{ replace "/" "." $name }}.yaml: |
  apiVersion: admit.dev/v1
  kind: Policy
  metadata:
    name: {{ base $name }}
  spec:
    extends: builtin:{{ $name }}
    action: {{ $action }}
    {{- range $key, $value := get $tuning $name | default dict }}
    {{ $key }}: {{ toJson $value }}
    {{- end }}
{{- end }}
{{- end }}
{{- range $name, $content := .Values.policies.files }}
{{- $text := ternary (toString $content) (toYaml $content) (kindIs "string" $content) }}
{{ quote (ternary $name (printf "%s.yaml" $name) (regexMatch "\\.(ya?ml|json)$" $name)) }}: {{ toJson $text }}
{{- end }}
{{- end -}}

{{- define "admit.hasPolicyFiles" -}}
{{- if or (include "admit.policyFiles" .) .Values.policies.configMaps }}true{{ end -}}
{{- end -}}

{{/* List items that tell a command where the policies are, and the mounts and volumes behind them. */}}
{{- define "admit.policyArgs" -}}
{{- if include "admit.policyFiles" . }}
- --policy=/etc/admit/policies
{{- end }}
{{- range .Values.policies.configMaps }}
- --policy=/etc/admit/configmaps/{{ . }}
{{- end }}
{{- if not (include "admit.hasPolicyFiles" .) }}
- --no-default-policy
{{- end }}
{{- if .Values.policies.customResources }}
- --watch=admit
{{- end }}
{{- if .Values.policies.kyverno }}
- --watch=kyverno
{{- range .Values.policies.kyvernoExceptionNamespaces }}
- {{ printf "--kyverno-exceptions=%s" . | quote }}
{{- end }}
{{- end }}
{{- if .Values.policies.skipUnsupported }}
- --skip-unsupported
{{- end }}
{{- end -}}

{{- define "admit.policyMounts" -}}
{{- if include "admit.policyFiles" . }}
- {name: policies, mountPath: /etc/admit/policies, readOnly: true}
{{- end }}
{{- range $index, $name := .Values.policies.configMaps }}
- {name: policies-{{ $index }}, mountPath: /etc/admit/configmaps/{{ $name }}, readOnly: true}
{{- end }}
{{- end -}}

{{- define "admit.policyVolumes" -}}
{{- if include "admit.policyFiles" . }}
- {name: policies, configMap: {name: {{ include "admit.fullname" . }}-policies}}
{{- end }}
{{- range $index, $name := .Values.policies.configMaps }}
- {name: policies-{{ $index }}, configMap: {name: {{ quote $name }}}}
{{- end }}
{{- end -}}

{{/* RBAC rules for reading policies, and what policies read. */}}
{{- define "admit.readRules" -}}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
{{- if .Values.policies.customResources }}
- apiGroups: [admit.dev]
  resources: [policies, policyexceptions]
  verbs: [list, watch]
{{- end }}
{{- if .Values.policies.kyverno }}
- apiGroups: [kyverno.io]
  resources: [clusterpolicies, policies{{ if .Values.policies.kyvernoExceptionNamespaces }}, policyexceptions{{ end }}]
  verbs: [list, watch]
{{- end }}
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

{{- define "admit.secretName" -}}
{{- $certificates := .Values.certificates -}}
{{- if eq $certificates.source "secret" -}}
{{- required "certificates.source is secret, so set certificates.secretName" $certificates.secretName -}}
{{- else -}}
{{- include "admit.fullname" . }}-{{ eq $certificates.source "self" | ternary "certs" "tls" -}}
{{- end -}}
{{- end -}}

{{/* Values that would be ignored stop the render. */}}
{{- define "admit.checkValues" -}}
{{- $certificates := .Values.certificates -}}
{{- if and $certificates.secretName (ne $certificates.source "secret") -}}
{{- fail "certificates.secretName needs certificates.source=secret" -}}
{{- end -}}
{{- if and $certificates.issuerRef (ne $certificates.source "cert-manager") -}}
{{- fail "certificates.issuerRef needs certificates.source=cert-manager" -}}
{{- end -}}
{{- if and $certificates.client.names (not $certificates.client.caConfigMap) -}}
{{- fail "certificates.client.names needs certificates.client.caConfigMap" -}}
{{- end -}}
{{- if and .Values.policies.kyvernoExceptionNamespaces (not .Values.policies.kyverno) -}}
{{- fail "policies.kyvernoExceptionNamespaces needs policies.kyverno=true" -}}
{{- end -}}
{{- if not (or (include "admit.hasPolicyFiles" .) .Values.policies.customResources .Values.policies.kyverno) -}}
{{- fail "no policies: set one of policies.builtin, policies.files, policies.configMaps, policies.customResources and policies.kyverno" -}}
{{- end -}}
{{- if eq (int .Values.ports.webhook) (int .Values.ports.monitor) -}}
{{- fail "ports.webhook and ports.monitor must differ" -}}
{{- end -}}
{{- if gt (int .Values.autoscaling.minReplicas) (int .Values.autoscaling.maxReplicas) -}}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" -}}
{{- end -}}
{{- /* Only a real cluster lists kinds, so `helm template` and `helm lint` need no --namespace. */ -}}
{{- if and (eq .Release.Namespace "default") (.Capabilities.APIVersions.Has "v1/Namespace") -}}
{{- fail "no policy applies in Admit's own namespace, so give it one of its own: --namespace admit-system --create-namespace" -}}
{{- end -}}
{{- end -}}
