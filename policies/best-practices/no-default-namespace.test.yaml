apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-default-namespace
spec:
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: web, namespace: shop}
    spec: {ports: [{port: 80}]}
  cases:
    - name: a namespace of its own
      expect: pass
    - name: default
      set: {metadata.namespace: default}
      expect: {namespace: {message: Service "web" is in the namespace default}}
    - name: none means default
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: web, namespace: shop}
        spec:
          containers:
            - name: app
              image: nginx:1.29
      set: {metadata.namespace: null}
      expect: fail
    - name: the API server's Service
      set: {metadata: {name: kubernetes, namespace: default}}
      expect: unmatched
    - name: what is there already can be edited
      setOld: {metadata.namespace: default}
      set: {metadata.namespace: default, spec.ports.0.port: 81}
      expect: {namespace: {action: Warn}}
    - name: more namespaces
      params: {closedNamespaces: [default, "kube-*"]}
      set: {metadata.namespace: kube-public}
      expect: fail
