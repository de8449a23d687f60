# values.schema.json is generated from this file: run `python tools/chart.py` after changing it. A value's type
# is that of its default, a map with defaults takes no other keys, and an `@schema` line adds to or overrides that.

image:
  # Where you pushed the image that the Dockerfile builds; none is published. The default suits an image that is
  # already on the nodes, as after `docker build -t admit:0.1.0 . && kind load docker-image admit:0.1.0`.
  repository: admit
  # The chart's appVersion if empty.
  tag: ""
  # Pins the image, as in sha256:0123... With it the chart passes builtin:core.
  # @schema {pattern: "^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})?$"}
  digest: ""
  # @schema {enum: [Always, IfNotPresent, Never]}
  pullPolicy: IfNotPresent
  # Names of Secrets for a private registry.
  # @schema {items: {type: string}}
  pullSecrets: []

policies:
  # The action of each bundled policy or set, by the name that `admit policies` lists: Deny, Warn, Audit or Disabled.
  # A policy's own entry, such as core/require-image-digest, overrides its set's.
  # core starts as Warn so that installing cannot stop running workloads from replacing their pods. Run
  # `admit audit`, fix or except what it finds, then set it to Deny.
  # @schema {additionalProperties: {enum: [Deny, Warn, Audit, Disabled]}, propertyNames: {pattern: "^[a-z0-9][a-z0-9/-]*$"}}
  builtin:
    # @schema {enum: [Deny, Warn, Audit, Disabled]}
    core: Warn
  # More settings for what `builtin` turns on, by the same names: `overrides`, `params`, `exclude`, `link` and `mutate`,
  # each as in a policy. A policy gets those of its own entry first, and then those of its sets.
  # @schema {additionalProperties: {$ref: "#/definitions/Tuning"}}
  tuning: {}
  # Your own policy files, by name: text (`--set-file policies.files.team=team.yaml`) or one object. They do what
  # their own actions say. A change is taken up without a restart, when the kubelet next syncs the volume.
  # @schema {additionalProperties: {type: [string, object]}, propertyNames: {pattern: "^[A-Za-z0-9][A-Za-z0-9._-]*$"}}
  files: {}
  # Names of ConfigMaps in the release's namespace whose .yaml, .yml and .json keys are policy files.
  # @schema {items: {type: string}, uniqueItems: true}
  configMaps: []
  # Load Policy and PolicyException custom resources (admit.dev), and refuse broken ones when they are applied.
  customResources: true
  # Load Kyverno's ClusterPolicy and Policy resources (kyverno.io). Admit only reads them, so Kyverno can keep running.
  kyverno: false
  # Load Kyverno's PolicyExceptions from these namespaces; "*" is all of them. Whoever can write one there can exempt
  # anything from any Kyverno policy, so none are loaded by default.
  # @schema {items: {type: string}, uniqueItems: true}
  kyvernoExceptionNamespaces: []
  # Load the supported rules of a Kyverno policy that also has unsupported ones, such as generate. Otherwise the whole
  # policy is refused.
  skipUnsupported: false

# Softens every policy at once: warn turns each Deny into a warning, and audit only records. For a trial beside
# another admission controller.
# @schema {enum: [enforce, warn, audit]}
mode: enforce

mutation:
  # Change objects at admission: by Kyverno's mutate rules, and by the remedies of policies with `mutate: true`. It adds
  # a MutatingWebhookConfiguration with the settings under `webhook`. Whoever can write a policy can then put anything,
  # such as a container, into others' objects.
  enabled: false

# For policies that verify images. With none loaded, no registry is contacted.
registries:
  # Secrets of the type kubernetes.io/dockerconfigjson in Admit's namespace. They are mounted, so Admit needs no right to
  # read Secrets, and read again as they rotate.
  # @schema {items: {type: string, pattern: "^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"}, uniqueItems: true}
  pullSecrets: []
  # Credential helpers by registry, such as {123456789012.dkr.ecr.eu-west-1.amazonaws.com: ecr-login}. The program
  # docker-credential-NAME must be added to the image.
  # @schema {additionalProperties: {type: string}, properties: {}}
  credentialHelpers: {}
  # For the service accounts of the webhook and the audit, to give a helper a cloud identity.
  # @schema {additionalProperties: {type: string}, properties: {}}
  serviceAccountAnnotations: {}
  # The PEM certificates of private CAs, by HOST or HOST:PORT.
  # @schema {additionalProperties: {type: string}, properties: {}}
  certificateAuthorities: {}
  # The JSON of a Sigstore trusted root, in place of the public one that ships with Admit. Give it with --set-file.
  trustedRoot: ""
  # Registries that a Kyverno policy may contact although it does not spell them out, as with the glob "*".
  # @schema {items: {type: string}}
  hosts: []
  # Hosts with internal addresses to which a registry may send Admit, for tokens or for blobs.
  # @schema {items: {type: string}}
  internalHosts: []
  # Further variables, such as HTTPS_PROXY and NO_PROXY, or what a helper needs.
  # @schema {additionalProperties: {type: string}, properties: {}}
  env: {}

webhook:
  # What the API server does with a request when Admit is unreachable or too slow. Fail lets nothing in unchecked,
  # but an outage blocks matching writes. With Ignore, `admit audit` finds what got in meanwhile.
  # @schema {enum: [Fail, Ignore]}
  failurePolicy: Fail
  # @schema {minimum: 1, maximum: 30}
  timeoutSeconds: 10
  # Namespaces that are never sent to Admit, so that the cluster can recover without it. The release's own namespace
  # is always added. No policy applies in them: limit who can write there.
  # @schema {items: {type: string}}
  excludeNamespaces: [kube-system]
  # Further label selector requirements that a namespace must meet. Whoever can label a namespace can then opt out.
  # @schema {items: {type: object}}
  namespaceMatchExpressions: []
  # CEL conditions ({name, expression}) that a request must meet to be sent.
  # @schema {items: {type: object, required: [name, expression]}}
  matchConditions: []
  # Annotations of the webhook configurations. The chart adds admissions.enforcer/disabled: "true", which
  # keeps AKS from editing the namespaceSelector.
  annotations: {}

certificates:
  # self: the replicas make and renew a CA and a leaf in a Secret. cert-manager: it issues them. secret: you do.
  # In each case Admit publishes the Secret's ca.crt as the webhook's caBundle.
  # @schema {enum: [self, cert-manager, secret]}
  source: self
  # For `secret`: one with tls.crt, tls.key and ca.crt, valid for SERVICE.NAMESPACE.svc.
  secretName: ""
  # For `cert-manager`: the issuer ({name, kind, group}). If empty, the chart makes a CA issuer of its own.
  # @schema {properties: {name: {type: string}, kind: {type: string}, group: {type: string}}, additionalProperties: false, anyOf: [{maxProperties: 0}, {required: [name]}]}
  issuerRef: {}
  client:
    # A ConfigMap whose ca.crt signs the API server's client certificate. If set, callers without one are refused.
    # The API server sends one only if its admission configuration says so.
    caConfigMap: ""
    # The common names or DNS names to accept. If empty, any certificate from that CA.
    # @schema {items: {type: string}}
    names: []

rbac:
  # What policies may read beyond namespaces: native policies' cluster data, and Kyverno's configMap and apiCall
  # context. Each entry ({apiGroups, resources}) is granted get, list and watch in every namespace.
  # @schema {items: {type: object, required: [apiGroups, resources], additionalProperties: false, properties: {apiGroups: {type: array, items: {type: string}}, resources: {type: array, items: {type: string}}, resourceNames: {type: array, items: {type: string}}}}}
  extraReads: []
  # Let Kyverno policies POST SubjectAccessReviews.
  subjectAccessReviews: false

developers:
  # Who may run `admit status` and `admit check --watch admit`, as RBAC subjects: [{kind: Group, name: developers}].
  # In every namespace they can read policies, exceptions, what defaults come from, and policies' data but for Secrets:
  # rbac.extraReads, and with `platform` Deployments, StatefulSets, PodDisruptionBudgets, Services and Ingresses.
  # @schema {items: {type: object, required: [kind, name], additionalProperties: false, properties: {kind: {enum: [User, Group, ServiceAccount]}, name: {type: string}, namespace: {type: string}, apiGroup: {type: string}}}}
  subjects: []
  # A check also gets the stored form of each object, which whoever may apply it can already do. For those who deploy
  # only through Git, each entry ({apiGroups, resources}) grants get in every namespace, other teams' included.
  # @schema {items: {type: object, required: [apiGroups, resources], additionalProperties: false, properties: {apiGroups: {type: array, items: {type: string}}, resources: {type: array, items: {type: string}}}}}
  storedObjects: []

crds:
  # Install and upgrade the admit.dev CRDs. Uninstalling keeps them, and with them your policies.
  install: true

# With failurePolicy Fail, one replica means that every restart blocks writes. Ignored under autoscaling.
# @schema {minimum: 1}
replicas: 2

autoscaling:
  enabled: false
  # @schema {minimum: 1}
  minReplicas: 2
  # @schema {minimum: 1}
  maxReplicas: 6
  # Of the CPU request.
  # @schema {minimum: 1}
  targetCPUUtilizationPercentage: 300

podDisruptionBudget:
  enabled: true
  # @schema {type: [integer, string]}
  maxUnavailable: 1

# A replica uses one core at most, so this CPU limit does not throttle it. The memory limit leaves room for the
# largest reviews; add to it what your policies' cluster data takes.
# @schema {additionalProperties: true, properties: {}}
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    cpu: "2"
    memory: 1Gi

# So that Admit is scheduled before, and evicted after, the workloads that need it. If empty, the chart makes a
# PriorityClass with the highest value that is not the system's. Some clusters allow system-cluster-critical only
# in kube-system.
priorityClassName: ""

# How long a replica that is told to stop goes on answering, while the API server learns that it is leaving.
# @schema {minimum: 0}
drainSeconds: 10

service:
  # The port that the API server calls.
  # @schema {minimum: 1, maximum: 65535}
  port: 443

ports:
  # Reviews, over TLS. 10250 is open from the control plane on private GKE clusters, where 8443 needs a firewall rule.
  # @schema {minimum: 1024, maximum: 65535}
  webhook: 8443
  # Probes and metrics, over plain HTTP.
  # @schema {minimum: 1024, maximum: 65535}
  monitor: 8080

# For clusters whose control plane cannot reach pod addresses. Both ports must then be free on the node, and the
# chart no longer passes the Pod Security standards.
hostNetwork: false

networkPolicy:
  # Limits what may connect to Admit's pods. Where the API server calls from differs between clusters, so it is off.
  enabled: false
  # NetworkPolicy peers that may send reviews. If empty, any.
  # @schema {items: {type: object}}
  webhookFrom: []
  # Peers that may read metrics. If empty, any.
  # @schema {items: {type: object}}
  metricsFrom: []
  # NetworkPolicy egress rules. If there are any, Admit can reach nothing else, so list the API server and DNS, and for
  # policies that verify images the registries, their token realms and their storage. If empty, egress is not limited.
  # @schema {items: {type: object}}
  egress: []

serviceMonitor:
  # Needs the Prometheus Operator's CRDs.
  enabled: false
  # If empty, that of your Prometheus.
  # @schema {pattern: "^(0|([0-9]+y)?([0-9]+w)?([0-9]+d)?([0-9]+h)?([0-9]+m)?([0-9]+s)?([0-9]+ms)?)$"}
  interval: 30s
  # Labels by which your Prometheus selects ServiceMonitors.
  labels: {}

# If empty, replicas are spread over nodes and zones where that is possible.
# @schema {items: {type: object}}
topologySpreadConstraints: []
nodeSelector: {}
# @schema {items: {type: object}}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
# The image's user is 65532. No ID is set here, so that OpenShift can assign its own.
# @schema {additionalProperties: true, properties: {}}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

# The prefix of every object's name. If empty, the release's name, with -admit added unless it is in there.
fullnameOverride: ""

audit:
  # Scan what the cluster already holds, by the same policies, in a Deployment of its own. It takes no CPU from
  # admission, and leaves out the namespaces that the webhook does.
  enabled: true
  # From the end of one scan to the start of the next. Each scan lists every object that a policy matches.
  # @schema {pattern: "^([1-9][0-9]*[hms])+$"}
  interval: 1h
  # Policy reports, one for each workload with findings. auto writes openreports.io ones if those CRDs are installed,
  # else wgpolicyk8s.io ones, else none. The chart installs neither, because another tool may own them.
  # @schema {enum: [auto, openreports, wgpolicy, none]}
  reports: auto
  # Ask the registries that policies name, once for each digest in a scan. If false, rules about signatures are unknown.
  registry: true
  # Kinds that the scan may list beyond workloads, the common networking, storage and RBAC kinds, and rbac.extraReads.
  # Each entry is {apiGroups, resources}. Listing Secrets means reading them, so that is never granted by default. A
  # kind that a policy matches and the scan may not list is reported as not audited.
  # @schema {items: {type: object, required: [apiGroups, resources], additionalProperties: false, properties: {apiGroups: {type: array, items: {type: string}}, resources: {type: array, items: {type: string}}}}}
  extraReads: []
  # Memory grows with the number of findings and with what policies look up, and hardly with the number of pods.
  # @schema {additionalProperties: true, properties: {}}
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      cpu: "1"
      memory: 512Mi
  dashboard:
    # Put the Grafana dashboard, which covers the webhook too, in a ConfigMap for Grafana's sidecar to load.
    enabled: false
    # The labels that the sidecar looks for.
    # @schema {additionalProperties: {type: string}, properties: {}}
    labels:
      grafana_dashboard: "1"
