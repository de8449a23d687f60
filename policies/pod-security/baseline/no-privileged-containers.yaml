apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-privileged-containers
spec:
  description: No container is privileged, which would give it nearly all the rights of root on the node.
  severity: critical
  category: Pod Security (baseline)
  match:
    kinds: [Workload]
  rules:
    - name: privileged
      forEach: container in containers
      assert: container.securityContext.privileged != `true`
      message: container "{{ container.name }}" is privileged
      fix: remove securityContext.privileged
      remedy:
        - remove: container.securityContext.privileged
          caution: a container that is not privileged cannot use the node's devices
