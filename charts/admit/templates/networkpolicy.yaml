{{- include "admit.fillBlanks" . -}}
{{- $settings := .Values.networkPolicy -}}
{{- if $settings.enabled -}}
{{- range $component := not .Values.audit.enabled | ternary (list "webhook") (list "webhook" "audit") }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "admit.componentMetadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "admit.selectorLabels" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress{{ if $settings.egress }}, Egress{{ end }}]
  {{- with $settings.egress }}
  egress: {{ toJson . }}
  {{- end }}
  ingress:
    {{- if eq $component "webhook" }}
    - ports: [{port: {{ $.Values.ports.webhook }}, protocol: TCP}]
      {{- with $settings.webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
    - ports: [{port: {{ $.Values.ports.monitor }}, protocol: TCP}]
      {{- with $settings.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
