apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-host-namespaces
spec:
  description: A pod does not share the node's network, process or IPC namespace.
  severity: critical
  category: Pod Security (baseline)
  match:
    kinds: [Workload]
  rules:
    - name: host-network
      assert: pod.spec.hostNetwork != `true`
      message: the pod shares the node's network
      fix: remove hostNetwork
    - name: host-pid
      assert: pod.spec.hostPID != `true`
      message: the pod shares the node's process namespace
      fix: remove hostPID
    - name: host-ipc
      assert: pod.spec.hostIPC != `true`
      message: the pod shares the node's IPC namespace
      fix: remove hostIPC
