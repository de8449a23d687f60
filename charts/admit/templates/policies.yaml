{{- include "admit.fillBlanks" . -}}
{{- with include "admit.policyFiles" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "admit.metadata" (list $ "-policies") | nindent 2 }}
data:
  {{- trim . | nindent 2 }}
{{- end }}
