{{/* By bundled policy, the fields that policies.tuning adds to its spec. */}}
{{- define "admit.builtinTuning" -}}
{{- $tuned := dict -}}
{{- with $entries := .Values.policies.tuning -}}
{{- $sets := $.Files.Get "files/builtin.yaml" | fromYaml -}}
{{- $declared := $.Files.Get "files/params.yaml" | fromYaml -}}
{{- $named := list -}}
{{- range $name, $_ := $.Values.policies.builtin }}{{ $named = concat $named (get $sets $name | default (list $name)) }}{{ end -}}
{{- $policies := list -}}
{{- range $sets }}{{ $policies = concat $policies . }}{{ end -}}

{{- /* The entries for the fewest policies come first. */ -}}
{{- $order := list -}}
{{- range $name, $_ := $entries -}}
  {{- if not (or (hasKey $sets $name) (has $name $policies)) -}}
    {{- fail (printf "policies.tuning: nothing bundled is named %q; the sets are %s" $name (keys $sets | sortAlpha | join ", ")) -}}
  {{- end -}}
  {{- $order = append $order (printf "%04d %s" (get $sets $name | default list | len) $name) -}}
{{- end -}}

{{- range sortAlpha $order -}}
  {{- $name := splitList " " . | last -}}
  {{- $entry := get $entries $name -}}
  {{- $defaults := dict -}}
  {{- $listed := false -}}
  {{- range $policy := get $sets $name | default (list $name) -}}
    {{- $listed = or $listed (has $policy $named) -}}
    {{- $own := get $declared $policy | default dict -}}
    {{- range $key, $value := $own }}{{ $_ := set $defaults $key $value }}{{ end -}}
    {{- $spec := get $tuned $policy | default (dict "overrides" list "exclude" list "params" dict) -}}
    {{- range $override := $entry.overrides -}}
      {{- $params := dict -}}
      {{- range $key, $value := $override.params }}{{ if hasKey $own $key }}{{ $_ := set $params $key $value }}{{ end }}{{ end -}}
      {{- $_ := set $spec "overrides" (append $spec.overrides (set (omit $override "params") "params" $params)) -}}
    {{- end -}}
    {{- range $key, $value := $entry.params -}}
      {{- if and (hasKey $own $key) (not (hasKey $spec.params $key)) }}{{ $_ := set $spec.params $key $value }}{{ end -}}
    {{- end -}}
    {{- with $entry.exclude -}}
      {{- $_ := set $spec "exclude" (concat $spec.exclude (kindIs "slice" . | ternary . (list .))) -}}
    {{- end -}}
    {{- if and $entry.link (not $spec.link) }}{{ $_ := set $spec "link" $entry.link }}{{ end -}}
    {{- if and (hasKey $entry "mutate") (not (hasKey $spec "mutate")) }}{{ $_ := set $spec "mutate" $entry.mutate }}{{ end -}}
    {{- $_ := set $tuned $policy $spec -}}
  {{- end -}}
  {{- if not $listed -}}
    {{- fail (printf "policies.tuning: %s is not turned on, so give it an action in policies.builtin" $name) -}}
  {{- end -}}
  {{- range prepend ($entry.overrides | default list) $entry -}}
    {{- include "admit.checkParams" (list $name .params $defaults) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
{{- toJson $tuned -}}
{{- end -}}

{{/* Stops the render for a param that would keep the files from loading. Takes (list NAME PARAMS DEFAULTS). */}}
{{- define "admit.checkParams" -}}
{{- $name := first . -}}
{{- $defaults := last . -}}
{{- $types := dict "slice" "a list" "map" "a map" "bool" "a boolean" "invalid" "null" -}}
{{- range $key, $value := index . 1 -}}
  {{- if not (hasKey $defaults $key) -}}
    {{- fail (printf "policies.tuning: %s has no param %q; it has: %s" $name $key (keys $defaults | sortAlpha | join ", " | default "none")) -}}
  {{- end -}}
  {{- $wanted := get $types (kindOf (index $defaults $key)) | default "a string or a number" -}}
  {{- if and (ne $wanted "null") (ne $wanted (get $types (kindOf $value) | default "a string or a number")) -}}
    {{- fail (printf "policies.tuning: the param %q of %s must be %s" $key $name $wanted) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
