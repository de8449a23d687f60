# Objects from which the API server fills in the pods of the namespace `filled`.
apiVersion: v1
kind: LimitRange
metadata: {name: defaults, namespace: filled}
spec:
  limits:
    - {type: Container, default: {cpu: 250m}, max: {memory: 256Mi}, defaultRequest: {cpu: 50m}}
    - {type: PersistentVolumeClaim, max: {storage: 1Ti}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default, namespace: filled}
automountServiceAccountToken: false
imagePullSecrets: [{name: registry}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: ordinary}
value: 100
globalDefault: true
preemptionPolicy: Never
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: runsc
overhead: {podFixed: {cpu: 10m}}
scheduling:
  nodeSelector: {sandbox: "true"}
  tolerations: [{key: sandbox, operator: Exists}]
