{{- include "admit.fillBlanks" . -}}
{{- if .Values.serviceMonitor.enabled -}}
{{- $metadata := include "admit.metadata" (list . "") | fromYaml -}}
{{- range $key, $value := .Values.serviceMonitor.labels -}}
{{- $_ := set $metadata.labels $key (toString $value) -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  # Every Service of the release with a port of this name.
  selector:
    matchLabels:
      app.kubernetes.io/name: admit
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  endpoints:
    - port: monitor
      {{- with .Values.serviceMonitor.interval }}
      interval: {{ quote . }}
      {{- end }}
      # Else Prometheus replaces a metric's own namespace label with Admit's.
      honorLabels: true
{{- end }}
