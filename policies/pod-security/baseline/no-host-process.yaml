apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-host-process
spec:
  description: No Windows container runs as a process of the node.
  severity: critical
  category: Pod Security (baseline)
  match:
    kinds: [Workload]
  rules:
    - name: pod-host-process
      assert: pod.spec.securityContext.windowsOptions.hostProcess != `true`
      message: the pod's containers run as processes of the node
      fix: remove securityContext.windowsOptions.hostProcess from the pod
      remedy:
        - remove: pod.spec.securityContext.windowsOptions.hostProcess
          caution: without hostProcess, a container cannot manage the node
    - name: host-process
      forEach: container in containers
      assert: container.securityContext.windowsOptions.hostProcess != `true`
      message: container "{{ container.name }}" runs as a process of the node
      fix: remove securityContext.windowsOptions.hostProcess
      remedy:
        - remove: container.securityContext.windowsOptions.hostProcess
          caution: without hostProcess, a container cannot manage the node
