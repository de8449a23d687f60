apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-host-path-volumes
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.29
  cases:
    - name: an emptyDir
      set: {spec.volumes.0: {name: data, emptyDir: {}}}
      expect: pass
    - name: a hostPath
      set: {spec.volumes.0: {name: data, hostPath: {path: /etc}}}
      expect: {host-path: {message: volume "data", field: "spec.volumes[0].hostPath"}}
