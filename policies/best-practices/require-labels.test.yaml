apiVersion: admit.dev/v1
kind: Test
metadata:
  name: require-labels
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop, labels: {app.kubernetes.io/name: web}}
    spec:
      containers:
        - name: app
          image: nginx:1.29
  cases:
    - name: labelled
      expect: pass
    - name: no labels
      set: {metadata.labels: null}
      expect: {label: {message: no label app.kubernetes.io/name}}
    - name: an empty value
      set: {metadata.labels."app.kubernetes.io/name": ""}
      expect: fail
    - name: two more are asked for
      params: {labels: [team, tier]}
      expect: {label: {count: 2}}
    - name: on the pod template
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, namespace: shop}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: app, image: "nginx:1.29"}]}
      set: {spec.template.metadata.labels."app.kubernetes.io/name": web}
      expect: pass
    - name: only on the controller
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, namespace: shop}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: app, image: "nginx:1.29"}]}
      set: {metadata.labels."app.kubernetes.io/name": web}
      expect: {label: {field: 'spec.template.metadata.labels."app.kubernetes.io/name"'}}
    - name: a default label is filled in
      params: {labels: [team], defaultLabels: {team: unowned}}
      expect: fail
      fixed: {metadata.labels.team: unowned}
