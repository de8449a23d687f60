{{/*
By bundled policy, its action. One that is named by itself has the action given there; one that is in several sets
has the strictest of theirs.
*/}}
{{- define "admit.builtinActions" -}}
{{- $sets := .Files.Get "files/builtin.yaml" | fromYaml -}}
{{- $actions := dict -}}
{{- range $wanted := list "Audit" "Warn" "Deny" -}}
  {{- range $name, $action := $.Values.policies.builtin -}}
    {{- if eq $action $wanted -}}
      {{- range get $sets $name | default list }}{{ $_ := set $actions . $action }}{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $known := list -}}
{{- range $sets }}{{ $known = concat $known . }}{{ end -}}
{{- range $name, $action := .Values.policies.builtin -}}
  {{- if has $name $known -}}
    {{- $_ := set $actions $name $action -}}
  {{- else if not (hasKey $sets $name) -}}
    {{- fail (printf "policies.builtin: nothing bundled is named %q; the sets are %s" $name (keys $sets | sortAlpha | join ", ")) -}}
  {{- end -}}
{{- end -}}
{{- toJson $actions -}}
{{- end -}}

{{/*
The entries of the policies ConfigMap; nothing if there are none. A bundled policy keeps its name, so that an
exception written for `-p builtin:...` applies in the cluster too.
*/}}
{{- define "admit.policyFiles" -}}
{{- $tuning := include "admit.builtinTuning" . | fromJson -}}
{{- range $name, $action := include "admit.builtinActions" . | fromJson }}
{{- if ne $action "Disabled" }}
builtin.{{ replace "/" "." $name }}.yaml: |
  apiVersion: admit.dev/v1
  kind: Policy
  metadata:
    name: {{ base $name }}
  spec:
    extends: builtin:{{ $name }}
    action: {{ $action }}
    {{- range $key, $value := get $tuning $name | default dict }}
    {{ $key }}: {{ toJson $value }}
    {{- end }}
{{- end }}
{{- end }}
{{- range $name, $content := .Values.policies.files }}
{{- $text := ternary (toString $content) (toYaml $content) (kindIs "string" $content) }}
{{ quote (ternary $name (printf "%s.yaml" $name) (regexMatch "\\.(ya?ml|json)$" $name)) }}: {{ toJson $text }}
{{- end }}
{{- end -}}

{{- define "admit.hasPolicyFiles" -}}
{{- if or (include "admit.policyFiles" .) .Values.policies.configMaps }}true{{ end -}}
{{- end -}}

{{/* List items that tell a command where the policies are, and the mounts and volumes behind them. */}}
{{- define "admit.policyArgs" -}}
{{- if include "admit.policyFiles" . }}
- --policy=/etc/admit/policies
{{- end }}
{{- range .Values.policies.configMaps }}
- --policy=/etc/admit/configmaps/{{ . }}
{{- end }}
{{- if not (include "admit.hasPolicyFiles" .) }}
- --no-default-policy
{{- end }}
{{- if .Values.policies.customResources }}
- --watch=admit
{{- end }}
{{- if .Values.policies.kyverno }}
- --watch=kyverno
{{- range .Values.policies.kyvernoExceptionNamespaces }}
- {{ printf "--kyverno-exceptions=%s" . | quote }}
{{- end }}
{{- end }}
{{- if .Values.policies.skipUnsupported }}
- --skip-unsupported
{{- end }}
{{- end -}}

{{- define "admit.policyMounts" -}}
{{- if include "admit.policyFiles" . }}
- {name: policies, mountPath: /etc/admit/policies, readOnly: true}
{{- end }}
{{- range $index, $name := .Values.policies.configMaps }}
- {name: policies-{{ $index }}, mountPath: /etc/admit/configmaps/{{ $name }}, readOnly: true}
{{- end }}
{{- end -}}

{{- define "admit.policyVolumes" -}}
{{- if include "admit.policyFiles" . }}
- {name: policies, configMap: {name: {{ include "admit.fullname" . }}-policies}}
{{- end }}
{{- range $index, $name := .Values.policies.configMaps }}
- {name: policies-{{ $index }}, configMap: {name: {{ quote $name }}}}
{{- end }}
{{- end -}}

{{/* A JSON list of the ConfigMaps that hold policy files. */}}
{{- define "admit.policyConfigMaps" -}}
{{- $own := include "admit.policyFiles" . | empty | ternary list (list (printf "%s-policies" (include "admit.fullname" .))) -}}
{{- concat $own (default list .Values.policies.configMaps) | default list | toJson -}}
{{- end -}}
