apiVersion: admit.dev/v1
kind: Test
metadata:
  name: allowed-tolerations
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
  cases:
    - name: only those that every pod gets
      params: {allowedTaints: []}
      expect: pass
    - name: those that a DaemonSet's pods get
      params: {allowedTaints: []}
      set: {kind: DaemonSet, spec.replicas: null, spec.template.spec.hostNetwork: true}
      expect: pass
    - name: any other by default
      set: {spec.template.spec.tolerations: [{key: gpu, operator: Exists}]}
      expect: pass
    - name: one that is not listed
      params: {allowedTaints: [spot]}
      set: {spec.template.spec.tolerations: [{key: gpu, operator: Exists}]}
      expect: {taint: {message: gpu, field: "spec.template.spec.tolerations[0].key"}}
    - name: the control plane's
      set: {spec.template.spec.tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]}
      expect: {taint: fail}
      overwrite: true
      fixed: {spec.template.spec.tolerations.0: null}
    - name: every taint
      set: {spec.template.spec.tolerations: [{operator: Exists}]}
      expect: {every-taint: fail}
    - name: every taint in kube-system
      set: {metadata.namespace: kube-system, spec.template.spec.tolerations: [{operator: Exists}]}
      expect: unmatched
