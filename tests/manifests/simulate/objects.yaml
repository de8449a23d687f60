# Objects that leave as much as they can to the API server's defaults.
apiVersion: example.com/v1
kind: Widget
metadata: {name: empty}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: parts, namespace: ignored}
spec: {size: null, note: null, parts: [{}, {open: false}]}
---
apiVersion: v1
kind: Pod
metadata: {name: in-limit-range, namespace: limited}
spec:
  containers: [{name: a, image: a}, {name: b, image: b, resources: {limits: {cpu: 1}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: everything
  labels: {empty: }
  annotations: {container.apparmor.security.beta.kubernetes.io/a: runtime/default}
spec:
  hostNetwork: true
  hostPID: false
  hostUsers: true
  nodeSelector: {}
  serviceAccount: default
  priorityClassName: system-node-critical
  tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 0}]
  initContainers:
    - {name: init, image: "a:latest@sha256:3f9a1c7e3f9a1c7e3f9a1c7e3f9a1c7e3f9a1c7e3f9a1c7e3f9a1c7e3f9a1c7e"}
  containers:
    - name: a
      image: registry.example.com:5000/a
      args: ["two\nlines"]
      command: []
      ports: [{containerPort: 80, name: http}, {containerPort: 53, protocol: UDP}]
      env:
        - {name: EMPTY, value: ""}
        - {name: PLAIN, value: "a: b"}
        - {name: LINES, value: "a\nb: c"}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: KEY, valueFrom: {secretKeyRef: {name: s, key: k}}}
        - {name: MAP, valueFrom: {configMapKeyRef: {name: m, key: k}}}
      envFrom: [{configMapRef: {name: m}}]
      securityContext:
        privileged: false
        runAsUser: 0
        capabilities: {add: []}
        seccompProfile: {type: Localhost, localhostProfile: p.json}
      resources:
        limits: {cpu: 0.5, memory: 1.5Gi, ephemeral-storage: 1000}
        requests: {cpu: 0.1m}
      livenessProbe: {httpGet: {port: http}, periodSeconds: 0}
      readinessProbe: {grpc: {port: 1}, initialDelaySeconds: 5}
      startupProbe: {exec: {command: [a, b]}}
      volumeMounts: [{name: bare, mountPath: /a b, subPath: c, readOnly: true}]
    - name: b
      image: "b@sha256:3f9a1c7e3f9a1c7e3f9a1c7e3f9a1c7e3f9a1c7e3f9a1c7e3f9a1c7e3f9a1c7e"
      resources: {limits: {cpu: , memory: "1e3"}}
      volumeMounts: [{name: bare, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]
    - {name: c, image: UPPER/X}
  volumes:
    - name: bare
    - {name: memory, emptyDir: {medium: Memory, sizeLimit: 1024Mi}}
    - {name: host, hostPath: {path: /}}
    - {name: secret, secret: {secretName: s}}
    - {name: map, configMap: {name: m}}
    - {name: claim, persistentVolumeClaim: {claimName: c}}
    - {name: image, image: {reference: "data:1"}}
    - {name: nfs, nfs: {server: nfs.example.com, path: /}}
    - {name: csi, csi: {driver: d.example.com}}
    - {name: downward, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}
    - {name: ephemeral, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
---
apiVersion: v1
kind: Pod
metadata: {name: pooled}
spec:
  automountServiceAccountToken: false
  resources: {limits: {cpu: 4, memory: 1Gi}}
  securityContext: {seccompProfile: {type: Localhost, localhostProfile: p.json}}
  initContainers:
    - {name: sidecar, image: a, restartPolicy: Always, resources: {requests: {cpu: 100m}}}
    - {name: init, image: a, resources: {requests: {cpu: 1}}}
  containers: [{name: a, image: a, resources: {limits: {cpu: 300m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    short: "a: b"
    lines: "a\nb: c"
    long: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    empty: ""
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {a: b, c: d}}
    spec:
      hostNetwork: true
      serviceAccountName: web
      nodeSelector: {a: b, c: d}
      tolerations: [{operator: Exists}, {key: a, value: b, effect: NoSchedule}, {key: c}, {operator: Exists, effect: NoExecute}]
      containers: [{name: a, image: "a:1", ports: [{containerPort: 80}], resources: {limits: {cpu: 1000m}}}]
      volumes: [{name: image, image: {reference: data}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recreated}
spec:
  replicas: 0
  strategy: {type: Recreate}
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: a, image: a}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: set}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: old}
spec:
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: labelled}
spec:
  template: {metadata: {labels: {app: web}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: parallel}
spec:
  parallelism: 2
  template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "0 3 * * *"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
---
apiVersion: v1
kind: Service
metadata: {name: inside}
spec: {ports: [{port: 80}], sessionAffinity: ClientIP}
---
apiVersion: v1
kind: Service
metadata: {name: outside}
spec: {type: LoadBalancer, ports: [{port: 80, targetPort: http}]}
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec: {type: ExternalName, externalName: example.com}
---
apiVersion: v1
kind: Secret
metadata: {name: both}
data: {a: YQ==, b: YQ==}
stringData: {b: é}
---
apiVersion: v1
kind: Namespace
metadata: {name: new, labels: {kubernetes.io/metadata.name: kube-system}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 0.5Gi}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: egress}
spec: {ingress: [], egress: [{ports: [{port: 53}]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: viewers, namespace: ignored}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: Group, name: all}, {kind: ServiceAccount, name: a, namespace: b}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
---
apiVersion: v1
kind: Pod
metadata: {name: sandboxed}
spec:
  runtimeClassName: sandbox
  nodeSelector: {zone: a}
  containers: [{name: a, image: a}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: classless}
spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: annotated, annotations: {volume.beta.kubernetes.io/storage-class: older}, finalizers: [example.com/own]}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /disk}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: classless}
spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: annotated, annotations: {kubernetes.io/ingress.class: older}}
spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}
---
apiVersion: v1
kind: Node
metadata: {name: new}
---
apiVersion: v1
kind: Namespace
metadata: {generateName: generated-}
---
apiVersion: v1
kind: ConfigMap
metadata: {generateName: generated-}
