{{- include "admit.fillBlanks" . -}}
{{- if .Values.audit.enabled -}}
{{- $name := include "admit.fullname" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "admit.componentMetadata" (list . "audit") | nindent 2 }}
spec:
  replicas: 1
  {{- /* Two at once, with different policies, would undo each other's reports. */}}
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "admit.selectorLabels" (list . "audit") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "admit.labels" (list . "audit") | fromYaml) (default dict .Values.podLabels) | toYaml | nindent 8 }}
      {{- /* So that an upgrade of the policies is followed by a scan at once. */}}
      annotations: {{ merge (dict "admit.dev/policies" (include "admit.policyFiles" . | sha256sum)) (include "admit.registryAnnotations" . | fromYaml) (default dict .Values.podAnnotations) | toJson }}
    spec:
      {{- include "admit.pod" . | nindent 6 }}
      serviceAccountName: {{ $name }}-audit
      containers:
        - name: audit
          {{- include "admit.container" . | nindent 10 }}
          args:
            - audit
            - --in-cluster
            - --every={{ .Values.audit.interval }}
            - --host=*
            - --monitor-port={{ .Values.ports.monitor }}
            - --reports={{ .Values.audit.reports }}
            {{- /* `helm upgrade --reuse-values` from a release without the value leaves it unset. */}}
            {{- if ne (toString .Values.audit.registry) "false" }}
            - --registry
            {{- end }}
            - --instance={{ $name }}
            {{- range include "admit.excludedNamespaces" . | fromJsonArray }}
            - {{ printf "--exclude-namespace=%s" . | quote }}
            {{- end }}
            {{- include "admit.policyArgs" . | trim | nindent 12 }}
          {{- with include "admit.registryEnv" . | trim }}
          env:
            {{- . | nindent 12 }}
          {{- end }}
          ports:
            - {name: monitor, containerPort: {{ .Values.ports.monitor }}}
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 6
          resources: {{ toJson .Values.audit.resources }}
          {{- with print (include "admit.policyMounts" .) (include "admit.registryMounts" .) | trim }}
          volumeMounts:
            {{- . | nindent 12 }}
          {{- end }}
      {{- with print (include "admit.policyVolumes" .) (include "admit.registryVolumes" .) | trim }}
      volumes:
        {{- . | nindent 8 }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "admit.componentMetadata" (list . "audit") | nindent 2 }}
spec:
  selector:
    {{- include "admit.selectorLabels" (list . "audit") | nindent 4 }}
  ports:
    - {name: monitor, port: {{ .Values.ports.monitor }}, targetPort: monitor, protocol: TCP}
{{- end }}
