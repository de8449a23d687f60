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
      remedy:
        - remove: pod.spec.hostNetwork
          caution: without hostNetwork, a pod is not reached at the node's address
    - name: host-pid
      assert: pod.spec.hostPID != `true`
      message: the pod shares the node's process namespace
      fix: remove hostPID
      remedy:
        - remove: pod.spec.hostPID
          caution: without hostPID, a pod does not see the node's processes
    - name: host-ipc
      assert: pod.spec.hostIPC != `true`
      message: the pod shares the node's IPC namespace
      fix: remove hostIPC
      remedy:
        - remove: pod.spec.hostIPC
          caution: without hostIPC, a pod does not share memory with the node's processes
