apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-host-namespaces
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
    - name: none
      expect: pass
    - name: set to false
      set: {spec.hostNetwork: false, spec.hostPID: false, spec.hostIPC: false}
      expect: pass
    - name: the network
      set: {spec.hostNetwork: true}
      expect: {host-network: {field: spec.hostNetwork}}
      overwrite: true
      fixed: {spec.hostNetwork: null}
    - name: processes and IPC
      set: {spec.hostPID: true, spec.hostIPC: true}
      expect: {host-pid: fail, host-ipc: fail}
      overwrite: true
      fixed: {spec.hostPID: null, spec.hostIPC: null}
