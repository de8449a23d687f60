{{/*
Gives a setting or a section that was left blank its default, which Helm removes. Every template starts with this.
The paths come in order, so a section is there before its settings.
*/}}
{{- define "admit.fillBlanks" -}}
{{- range $path, $default := .Files.Get "files/defaults.yaml" | fromYaml -}}
  {{- $keys := splitList "." $path -}}
  {{- $section := $.Values -}}
  {{- range initial $keys }}{{ $section = index $section . }}{{ end -}}
  {{- if kindIs "invalid" (index $section (last $keys)) }}{{ $_ := set $section (last $keys) $default }}{{ end -}}
{{- end -}}
{{- end -}}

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

{{/* The metadata of an object that is named after its component. These two take (list $ COMPONENT). */}}
{{- define "admit.clusterMetadata" -}}
name: {{ include "admit.fullname" (first .) }}{{ if ne (last .) "webhook" }}-{{ last . }}{{ end }}
labels:
  {{- include "admit.labels" . | nindent 2 }}
{{- end -}}

{{- define "admit.componentMetadata" -}}
{{ include "admit.clusterMetadata" . }}
namespace: {{ (first .).Release.Namespace | quote }}
{{- end -}}

{{/* A JSON list of the namespaces in which no policy applies. */}}
{{- define "admit.excludedNamespaces" -}}
{{- append .Values.webhook.excludeNamespaces .Release.Namespace | uniq | sortAlpha | toJson -}}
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
