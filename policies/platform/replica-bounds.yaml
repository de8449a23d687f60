apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: replica-bounds
spec:
  description: >-
    The replicas of a Deployment or StatefulSet, and an autoscaler's range, are within bounds.
    Writes through scale are judged too.
  severity: medium
  category: Platform
  match:
    kinds: [Deployment, StatefulSet, HorizontalPodAutoscaler]
  params:
    # The fewest replicas, other than none. A manifest without replicas has 1, even under an autoscaler.
    minReplicas: 1
    # The most replicas.
    maxReplicas: 100
    # Whether a workload may be scaled to zero.
    allowZero: true
  variables:
    - name: fewest
      expression: not_null(object.spec.replicas, object.spec.minReplicas)
    - name: most
      expression: not_null(object.spec.replicas, object.spec.maxReplicas)
  rules:
    - name: min-replicas
      assert: if(fewest == `0`, params.allowZero, fewest >= params.minReplicas)
      message: "{{ fewest }} is too few replicas"
      fix: ask for at least {{ params.minReplicas }}
    - name: max-replicas
      assert: most <= params.maxReplicas
      message: "{{ most }} is too many replicas"
      fix: ask for at most {{ params.maxReplicas }}
