apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-privilege-escalation
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.29
          securityContext: {allowPrivilegeEscalation: false}
  cases:
    - name: set to false
      expect: pass
    - name: set to true
      set: {spec.containers.0.securityContext.allowPrivilegeEscalation: true}
      expect: fail
      overwrite: true
      fixed: {spec.containers.0.securityContext.allowPrivilegeEscalation: false}
    - name: an init container that does not set it
      set: {spec.initContainers.0: {name: setup, image: "busybox:1.37"}}
      expect: {privilege-escalation: {message: container "setup", count: 1}}
      fixed: {spec.initContainers.0.securityContext.allowPrivilegeEscalation: false}
    - name: Windows
      set: {spec.containers.0.securityContext: null, spec.os.name: windows}
      expect: pass
    - name: Windows, when not exempt
      params: {exemptWindows: false}
      set: {spec.containers.0.securityContext: null, spec.os.name: windows}
      expect: fail
