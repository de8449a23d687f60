# Workloads whose pods differ from their templates. Each pod has the label `app` with its workload's name.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {container.apparmor.security.beta.kubernetes.io/app: localhost/web}
    spec:
      hostNetwork: true
      tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists}]
      resources: {limits: {cpu: "4", memory: 1Gi}}
      initContainers:
        - {name: sidecar, image: a, restartPolicy: Always, ports: [{containerPort: 81}], resources: {limits: {cpu: 500m}}}
      containers:
        - name: app
          image: a
          ports: [{containerPort: 80}, {containerPort: 82, hostPort: 82}]
          resources: {limits: {cpu: "2", ephemeral-storage: 1Gi}, requests: {cpu: "1"}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: own-token}
spec:
  selector: {matchLabels: {app: own-token}}
  template:
    metadata: {labels: {app: own-token}}
    spec:
      enableServiceLinks: false
      volumes: [{name: token, emptyDir: {}}]
      containers:
        - {name: app, image: a, volumeMounts: [{name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: peers
  ordinals: {start: 3}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      automountServiceAccountToken: false
      volumes: [{name: scratch, emptyDir: {}}, {name: data, emptyDir: {}}]
      containers: [{name: app, image: a, ports: [{containerPort: 80}]}]
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
    - {metadata: {name: log}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      hostNetwork: true
      tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]
      containers: [{name: app, image: a}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: indexed}
spec:
  completionMode: Indexed
  completions: 1
  template:
    metadata: {labels: {app: indexed}}
    spec: {restartPolicy: Never, containers: [{name: app, image: a, env: [{name: A, value: b}]}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: cron}
spec:
  schedule: "0 0 1 1 *"
  suspend: true
  jobTemplate:
    spec:
      template:
        metadata: {labels: {app: cron}}
        spec: {restartPolicy: Never, containers: [{name: app, image: a}]}
