apiVersion: admit.dev/v1
kind: Test
metadata:
  name: pdb-permits-drains
spec:
  object:
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web, namespace: shop}
    spec: {selector: {matchLabels: {app: web}}}
  cluster:
    - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {replicas: 3, selector: {matchLabels: {app: web}},
       template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}}}
    - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}, spec: {replicas: 2, selector: {matchLabels: {app: db}},
       template: {metadata: {labels: {app: db}}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}}}
    - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: other}, spec: {replicas: 9, selector: {matchLabels: {app: web}},
       template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}}}
  cases:
    - name: one may go
      set: {spec.maxUnavailable: 1}
      expect: pass
    - name: a small percentage rounds up to one
      set: {spec.maxUnavailable: 1%}
      expect: pass
    - name: none may go
      set: {spec.maxUnavailable: 0}
      expect: {max-unavailable: {field: spec.maxUnavailable}}
      overwrite: true
      fixed: {spec.maxUnavailable: 1}
    - name: none as a percentage
      set: {spec.maxUnavailable: 0%}
      expect: {max-unavailable: fail}
    - name: all must stay
      set: {spec.minAvailable: 100%}
      expect: {min-available: fail, spare-replica: skip}
    - name: two of three stay
      set: {spec.minAvailable: 2}
      expect: pass
    - name: three of three stay
      set: {spec.minAvailable: 3}
      expect: {spare-replica: {message: the replicas are 3, field: spec.minAvailable}}
    - name: 66% of three is two
      set: {spec.minAvailable: 66%}
      expect: pass
    - name: 67% of three is three
      set: {spec.minAvailable: 67%}
      expect: fail
    - name: only matchExpressions
      set: {spec.minAvailable: 2, spec.selector: {matchExpressions: [{key: app, operator: In, values: [db]}]}}
      expect: {spare-replica: {message: the replicas are 2}}
    - name: an empty selector takes the whole namespace
      set: {spec.minAvailable: 4, spec.selector: {}}
      expect: pass
    - name: before its workload
      set: {spec.minAvailable: 3, spec.selector.matchLabels.app: new}
      expect: pass
    - name: an old violation leaves labels editable
      set: {spec.minAvailable: 3, metadata.labels.team: a}
      setOld: {spec.minAvailable: 3}
      expect: {spare-replica: {action: Warn}}
    - name: but cannot be made worse
      set: {spec.minAvailable: 4}
      setOld: {spec.minAvailable: 3}
      expect: {spare-replica: {action: Deny}}
