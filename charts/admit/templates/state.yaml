{{- include "admit.fillBlanks" . -}}
{{- /* The replicas fill these in. They are here, empty, so that uninstalling removes them. */}}
{{- range list "-replicas" "-in-force" "-last-good" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "admit.metadata" (list $ .) | nindent 2 }}
  {{- if eq . "-in-force" }}
  {{- /* By these an audit can tell that the replicas have not yet loaded a change. */}}
  annotations:
    admit.dev/policy-config-maps: {{ include "admit.policyConfigMaps" $ | fromJsonArray | join "," | quote }}
  {{- end }}
{{- end }}
{{- if eq .Values.certificates.source "self" }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "admit.metadata" (list . "-certs") | nindent 2 }}
type: Opaque
{{- end }}
