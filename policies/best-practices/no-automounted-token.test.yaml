apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-automounted-token
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: app
          image: nginx:1.29
  cases:
    - name: turned off
      expect: pass
    - name: not set
      set: {spec.automountServiceAccountToken: null}
      expect: {token: {message: ServiceAccount "default", field: spec.automountServiceAccountToken}}
      fixed: {spec.automountServiceAccountToken: false}
    - name: not set, with an account of its own
      set: {spec.automountServiceAccountToken: null, spec.serviceAccountName: web}
      expect: fail
    - name: asked for, of the default account
      set: {spec.automountServiceAccountToken: true}
      expect: fail
      overwrite: true
      fixed: {spec.automountServiceAccountToken: false}
    - name: asked for, of its own account
      set: {spec.automountServiceAccountToken: true, spec.serviceAccountName: web}
      expect: pass
    - name: asked for, of an unlisted account
      params: {tokenAccounts: ["*-operator"]}
      set: {spec.automountServiceAccountToken: true, spec.serviceAccountName: web}
      expect: fail
    - name: a template that names no account
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, namespace: shop}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: app, image: "nginx:1.29"}]}
      set: {spec.template.spec.automountServiceAccountToken: true}
      expect: fail
