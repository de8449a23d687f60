{{/*
What the webhook and the audit need to reach registries. With the default values, all of it is empty.
`helm upgrade --reuse-values` from a release without `registries` leaves that unset, which the parentheses allow for.
*/}}

{{/* The data of the ConfigMap. A key cannot hold a colon, so the CAs are numbered. */}}
{{- define "admit.registryFiles" -}}
{{- with (.Values.registries).credentialHelpers }}
config.json: {{ dict "credHelpers" . | toJson | quote }}
{{- end }}
{{- with (.Values.registries).trustedRoot }}
trusted_root.json: {{ quote . }}
{{- end }}
{{- range $index, $host := keys (default dict (.Values.registries).certificateAuthorities) | sortAlpha }}
ca-{{ $index }}.crt: {{ get $.Values.registries.certificateAuthorities $host | quote }}
{{- end }}
{{- end -}}

{{/* The trusted root and the CAs are read once, so a change has to restart the pods. */}}
{{- define "admit.registryAnnotations" -}}
{{- with include "admit.registryFiles" . }}
admit.dev/registries: {{ sha256sum . | quote }}
{{- end }}
{{- end -}}

{{- define "admit.registryEnv" -}}
{{- $registries := default dict .Values.registries }}
{{- if include "admit.registryFiles" . }}
- {name: DOCKER_CONFIG, value: /etc/admit/registries}
{{- end }}
{{- if $registries.trustedRoot }}
- {name: ADMIT_TRUSTED_ROOT, value: /etc/admit/registries/trusted_root.json}
{{- end }}
{{- if $registries.pullSecrets }}
- {name: ADMIT_PULL_SECRETS, value: /etc/admit/pull-secrets}
{{- end }}
{{- with $registries.hosts }}
- {name: ADMIT_REGISTRY_HOSTS, value: {{ join "," . | quote }}}
{{- end }}
{{- with $registries.internalHosts }}
- {name: ADMIT_REGISTRY_INTERNAL_HOSTS, value: {{ join "," . | quote }}}
{{- end }}
{{- range $name, $value := $registries.env }}
- {name: {{ quote $name }}, value: {{ quote $value }}}
{{- end }}
{{- end -}}

{{- define "admit.registryMounts" -}}
{{- if include "admit.registryFiles" . }}
- {name: registries, mountPath: /etc/admit/registries, readOnly: true}
{{- end }}
{{- range $index, $name := (.Values.registries).pullSecrets }}
- {name: pull-secret-{{ $index }}, mountPath: /etc/admit/pull-secrets/{{ $name }}, readOnly: true}
{{- end }}
{{- end -}}

{{- define "admit.registryVolumes" -}}
{{- if include "admit.registryFiles" . }}
- name: registries
  configMap:
    name: {{ include "admit.fullname" . }}-registries
    items:
      {{- if (.Values.registries).credentialHelpers }}
      - {key: config.json, path: config.json}
      {{- end }}
      {{- if (.Values.registries).trustedRoot }}
      - {key: trusted_root.json, path: trusted_root.json}
      {{- end }}
      {{- range $index, $host := keys (default dict (.Values.registries).certificateAuthorities) | sortAlpha }}
      - {key: ca-{{ $index }}.crt, path: {{ printf "certs.d/%s/ca.crt" (lower $host) | quote }}}
      {{- end }}
{{- end }}
{{- /* Optional, since a missing Secret must not keep the webhook from starting. */}}
{{- range $index, $name := (.Values.registries).pullSecrets }}
- {name: pull-secret-{{ $index }}, secret: {secretName: {{ quote $name }}, optional: true}}
{{- end }}
{{- end -}}
