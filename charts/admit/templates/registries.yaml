{{- include "admit.fillBlanks" . -}}
{{- with include "admit.registryFiles" . | trim -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "admit.metadata" (list $ "-registries") | nindent 2 }}
data:
  {{- . | nindent 2 }}
{{- end }}
