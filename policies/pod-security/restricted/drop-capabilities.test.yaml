apiVersion: admit.dev/v1
kind: Test
metadata:
  name: drop-capabilities
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.29
          securityContext: {capabilities: {drop: [ALL]}}
  cases:
    - name: all dropped
      expect: pass
    - name: NET_BIND_SERVICE added back
      set: {spec.containers.0.securityContext.capabilities.add: [NET_BIND_SERVICE]}
      expect: pass
    - name: another added back
      set: {spec.containers.0.securityContext.capabilities.add: [CHOWN]}
      expect: {added-capability: {message: adds CHOWN}}
      overwrite: true
      fixed: {spec.containers.0.securityContext.capabilities.add.0: null}
    - name: none dropped
      set: {spec.containers.0.securityContext: null}
      expect: {drop-all: {field: "spec.containers[0].securityContext.capabilities.drop"}}
      fixed: {spec.containers.0.securityContext.capabilities.drop: [ALL]}
    - name: all in lower case
      set: {spec.containers.0.securityContext.capabilities.drop: [all]}
      expect: {drop-all: fail}
    - name: Windows
      set: {spec.containers.0.securityContext: null, spec.os.name: windows}
      expect: pass
