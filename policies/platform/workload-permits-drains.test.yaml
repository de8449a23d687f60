apiVersion: admit.dev/v1
kind: Test
metadata:
  name: workload-permits-drains
spec:
  object:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: app, image: "nginx:1.29"}]}
  cluster:
    - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop},
           spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}
    - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db, namespace: shop},
           spec: {minAvailable: 9, selector: {matchExpressions: [{key: app, operator: NotIn, values: [web]}]}}}
    - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: other},
           spec: {minAvailable: 9, selector: {matchLabels: {app: web}}}}
    - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {replicas: 3, selector: {matchLabels: {app: web}},
       template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}}}
  cases:
    - name: a replica to spare
      expect: pass
    - name: none to spare, whatever is stored
      set: {spec.replicas: 2}
      expect: {spare-replica: {message: '"web" has minAvailable 2', field: spec.replicas}}
    - name: a canary counts with the other workload
      set: {spec.replicas: 1, metadata.name: canary}
      expect: pass
    - name: no pods
      set: {spec.replicas: 0}
      expect: skip
    - name: through scale
      subresource: scale
      set: {spec.replicas: 2}
      expect: skip
    - name: no budget
      cluster: []
      set: {spec.replicas: 1}
      expect: pass
    - name: two budgets
      cluster:
        - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop},
           spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}
        - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: all, namespace: shop},
           spec: {maxUnavailable: 1, selector: {}}}
      expect: {one-budget: {message: all select these pods}}
    - name: an old violation leaves the image editable
      set: {spec.replicas: 2, spec.template.spec.containers.0.image: "nginx:1.30"}
      setOld: {spec.replicas: 2}
      expect: {spare-replica: {action: Warn}}
    - name: scaling down into a violation
      set: {spec.replicas: 2}
      setOld: {spec.replicas: 3}
      expect: {spare-replica: {action: Deny}}
