{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "admit.metadata" (list . "") | nindent 2 }}
    {{- range $key, $value := .Values.serviceMonitor.labels }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
spec:
  # Every Service of the release with a port of this name.
  selector:
    matchLabels:
      app.kubernetes.io/name: admit
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  endpoints:
    - port: monitor
      interval: {{ .Values.serviceMonitor.interval }}
      # Else Prometheus replaces a metric's own namespace label with Admit's.
      honorLabels: true
{{- end }}
