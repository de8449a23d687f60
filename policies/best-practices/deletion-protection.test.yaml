apiVersion: admit.dev/v1
kind: Test
metadata:
  name: deletion-protection
spec:
  object:
    apiVersion: v1
    kind: Namespace
    metadata: {name: shop}
  cases:
    - name: no label
      operation: DELETE
      expect: pass
    - name: labelled
      operation: DELETE
      set: {metadata.labels."admit.dev/protected": "true"}
      expect: {protected: {message: Namespace "shop" is protected, action: Deny}}
    - name: labelled false
      operation: DELETE
      set: {metadata.labels."admit.dev/protected": "false"}
      expect: pass
    - name: a Deployment
      operation: DELETE
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, namespace: shop}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: app, image: "nginx:1.29"}]}
      set: {metadata.labels."admit.dev/protected": "true"}
      expect: fail
    - name: a pod that inherited the label
      operation: DELETE
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: web, namespace: shop}
        spec:
          containers:
            - name: app
              image: nginx:1.29
      set: {metadata.labels."admit.dev/protected": "true"}
      expect: unmatched
    - name: removing the label
      setOld: {metadata.labels."admit.dev/protected": "true"}
      expect: unmatched
    - name: a label of your own
      operation: DELETE
      params: {protectionLabel: keep}
      set: {metadata.labels.keep: "true"}
      expect: fail
