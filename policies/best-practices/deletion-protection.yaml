apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: deletion-protection
spec:
  description: >-
    An object labelled admit.dev/protected=true cannot be deleted until the label is removed.
    Pods, ReplicaSets, Jobs and EndpointSlices are left out, because they inherit labels and controllers must replace them.
  severity: high
  category: Best practices
  match:
    kinds:
      - ConfigMap
      - CronJob
      - CustomResourceDefinition
      - DaemonSet
      - Deployment
      - Ingress
      - Namespace
      - PersistentVolume
      - PersistentVolumeClaim
      - Secret
      - Service
      - StatefulSet
    operations: [DELETE]
  params:
    # An object is protected if this label of it is "true".
    protectionLabel: admit.dev/protected
  rules:
    - name: protected
      assert: lookup(oldObject.metadata.labels, params.protectionLabel) != 'true'
      message: '{{ oldObject.kind }} "{{ oldObject.metadata.name }}" is protected from deletion'
      fix: remove its label {{ params.protectionLabel }} first
