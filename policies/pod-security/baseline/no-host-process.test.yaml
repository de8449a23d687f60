apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-host-process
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
    - name: set to false
      set: {spec.securityContext.windowsOptions.hostProcess: false}
      expect: pass
    - name: on the pod
      set: {spec.securityContext.windowsOptions.hostProcess: true}
      expect: {pod-host-process: fail}
      overwrite: true
      fixed: {spec.securityContext.windowsOptions.hostProcess: null}
    - name: on a container
      set: {spec.containers.0.securityContext.windowsOptions.hostProcess: true}
      expect: {host-process: {message: container "app"}}
      overwrite: true
      fixed: {spec.containers.0.securityContext.windowsOptions.hostProcess: null}
