{{- include "admit.fillBlanks" . -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "admit.metadata" (list . "") | nindent 2 }}
spec:
  selector:
    {{- include "admit.selectorLabels" (list . "webhook") | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.service.port }}, targetPort: webhook, protocol: TCP}
    - {name: monitor, port: {{ .Values.ports.monitor }}, targetPort: monitor, protocol: TCP}
