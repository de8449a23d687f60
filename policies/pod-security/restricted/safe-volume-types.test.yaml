apiVersion: admit.dev/v1
kind: Test
metadata:
  name: safe-volume-types
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      volumes: [{name: data}]
      containers:
        - name: app
          image: nginx:1.29
  cases:
    - name: no source means an emptyDir
      expect: pass
    - name: a claim
      set: {spec.volumes.0.persistentVolumeClaim.claimName: data}
      expect: pass
    - name: an image
      set: {spec.volumes.0.image.reference: "models:1"}
      expect: pass
    - name: NFS
      set: {spec.volumes.0.nfs: {server: files, path: /}}
      expect: {volume-type: {message: volume "data", field: "spec.volumes[0]"}}
    - name: a hostPath
      set: {spec.volumes.0.hostPath.path: /etc}
      expect: fail
