{{- include "admit.fillBlanks" . -}}
{{- if .Values.audit.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "admit.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "admit.labels" (list . "audit") | fromYaml) (default dict .Values.audit.dashboard.labels) | toYaml | nindent 4 }}
data:
  admit.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
