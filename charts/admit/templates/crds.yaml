{{- include "admit.fillBlanks" . -}}
{{- /* Not in crds/, which Helm never upgrades. */ -}}
{{- if and .Values.crds.install .Values.policies.customResources }}
{{ .Files.Get "files/crds.yaml" }}
{{- end }}
