apiVersion: admit.dev/v1
kind: Test
metadata:
  name: read-only-root-filesystem
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.29
          securityContext: {readOnlyRootFilesystem: true}
  cases:
    - name: read-only
      expect: pass
    - name: not set
      set: {spec.containers.0.securityContext: null}
      expect: {read-only-root: {field: "spec.containers[0].securityContext.readOnlyRootFilesystem"}}
      fixed: {spec.containers.0.securityContext.readOnlyRootFilesystem: true}
    - name: set to false
      set: {spec.containers.0.securityContext.readOnlyRootFilesystem: false}
      expect: fail
      overwrite: true
      fixed: {spec.containers.0.securityContext.readOnlyRootFilesystem: true}
    - name: an init container
      set: {spec.initContainers.0: {name: setup, image: "busybox:1.37"}}
      expect: {read-only-root: {message: container "setup"}}
    - name: an image that may write
      params: {writableImages: ["busybox:*"]}
      set: {spec.initContainers.0: {name: setup, image: "busybox:1.37"}}
      expect: pass
    - name: an ephemeral container
      subresource: ephemeralcontainers
      set: {spec.ephemeralContainers.0: {name: debug, image: "busybox:1.37"}}
      expect: pass
    - name: Windows
      set: {spec.containers.0.securityContext: null, spec.os.name: windows}
      expect: skip
