# The chart's default values in release 0.1.0.
image:
  repository: admit
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []
policies:
  builtin:
    core: Warn
  files: {}
  configMaps: []
  customResources: true
  kyverno: false
  kyvernoExceptionNamespaces: []
  skipUnsupported: false
mode: enforce
webhook:
  failurePolicy: Fail
  timeoutSeconds: 10
  excludeNamespaces: [kube-system]
  namespaceMatchExpressions: []
  matchConditions: []
  annotations: {}
certificates:
  source: self
  secretName: ""
  issuerRef: {}
  client:
    caConfigMap: ""
    names: []
rbac:
  extraReads: []
  subjectAccessReviews: false
crds:
  install: true
replicas: 2
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  targetCPUUtilizationPercentage: 300
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    cpu: "2"
    memory: 1Gi
priorityClassName: ""
drainSeconds: 10
service:
  port: 443
ports:
  webhook: 8443
  monitor: 8080
hostNetwork: false
networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
fullnameOverride: ""
audit:
  enabled: true
  interval: 1h
  reports: auto
  extraReads: []
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      cpu: "1"
      memory: 512Mi
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
