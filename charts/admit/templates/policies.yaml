{{- /* A JSON list of the ConfigMaps that hold policy files. */ -}}
{{- define "admit.policyConfigMaps" -}}
{{- $own := include "admit.policyFiles" . | empty | ternary list (list (printf "%s-policies" (include "admit.fullname" .))) -}}
{{- concat $own .Values.policies.configMaps | default list | toJson -}}
{{- end -}}

{{- with include "admit.policyFiles" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "admit.metadata" (list $ "-policies") | nindent 2 }}
data:
  {{- trim . | nindent 2 }}
{{- end }}
