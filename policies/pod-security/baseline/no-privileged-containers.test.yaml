apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-privileged-containers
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
    - name: not set
      expect: pass
    - name: set to false
      set: {spec.containers.0.securityContext.privileged: false}
      expect: pass
    - name: privileged
      set: {spec.containers.0.securityContext.privileged: true}
      expect: {privileged: {field: "spec.containers[0].securityContext.privileged"}}
      overwrite: true
      fixed: {spec.containers.0.securityContext.privileged: null}
    - name: an init container
      set: {spec.initContainers.0: {name: setup, image: "busybox:1.37", securityContext: {privileged: true}}}
      expect: {privileged: {message: container "setup"}}
    - name: an ephemeral container
      subresource: ephemeralcontainers
      set: {spec.ephemeralContainers.0: {name: debug, image: "busybox:1.37", securityContext: {privileged: true}}}
      expect: {privileged: {message: container "debug", action: Deny}}
    - name: a pod that was privileged before can still be labelled
      setOld: {spec.containers.0.securityContext.privileged: true}
      set: {spec.containers.0.securityContext.privileged: true, metadata.labels.team: shop}
      expect: {privileged: {action: Warn}}
