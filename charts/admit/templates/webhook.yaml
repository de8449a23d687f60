{{- include "admit.fillBlanks" . -}}
{{- define "admit.webhook" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
matchPolicy: Equivalent
failurePolicy: {{ $root.Values.webhook.failurePolicy }}
timeoutSeconds: {{ $root.Values.webhook.timeoutSeconds }}
clientConfig:
  service:
    name: {{ include "admit.fullname" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
    port: {{ $root.Values.service.port }}
    path: {{ last . }}
{{- end -}}
{{- define "admit.webhookScope" -}}
{{- $object := `request.resource.group + "/" + request.resource.resource + "/" + request.name` -}}
{{- $notOwn := printf "!has(request.name) || !(%s in %s)" $object (splitList "," (include "admit.releaseObjects" .) | toJson) -}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ include "admit.excludedNamespaces" . }}
    {{- range .Values.webhook.namespaceMatchExpressions }}
    - {{ toJson . }}
    {{- end }}
matchConditions:
  - name: admit.dev/not-the-release
    expression: {{ squote $notOwn }}
  {{- range .Values.webhook.matchConditions }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}
{{- $own := include "admit.releaseObjects" . -}}
{{- /* Without the second, AKS edits the namespaceSelector so that the label control-plane=true turns Admit off. */ -}}
{{- $annotations := dict "admit.dev/release-objects" $own "admissions.enforcer/disabled" "true" -}}
{{- $annotations = mergeOverwrite $annotations (default dict .Values.webhook.annotations) -}}
# The replicas fill in each caBundle and the first webhook's rules, and add copies of that webhook where policies read
# a kind in several versions. Leaving those out here is what keeps upgrades free of conflicts, and it means that
# nothing is sent to Admit before a replica is ready.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "admit.clusterMetadata" (list . "webhook") | nindent 2 }}
  annotations: {{ toJson $annotations }}
webhooks:
  - name: validate.admit.dev
    {{- include "admit.webhook" (list . "/validate") | nindent 4 }}
    {{- include "admit.webhookScope" . | nindent 4 }}
  {{- if .Values.policies.customResources }}
  - name: policies.admit.dev
    {{- include "admit.webhook" (list . "/validate-policy") | nindent 4 }}
    rules:
      - apiGroups: [admit.dev]
        apiVersions: ["*"]
        resources: [policies, policyexceptions]
        operations: [CREATE, UPDATE]
        scope: "*"
  {{- end }}
{{- if include "admit.mutates" . }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "admit.clusterMetadata" (list . "webhook") | nindent 2 }}
  annotations: {{ toJson $annotations }}
webhooks:
  - name: mutate.admit.dev
    {{- include "admit.webhook" (list . "/mutate") | nindent 4 }}
    {{- /* So that a container which a later webhook adds gets its remedies too. */}}
    reinvocationPolicy: IfNeeded
    {{- include "admit.webhookScope" . | nindent 4 }}
{{- end }}
