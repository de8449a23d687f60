apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: non-root-containers
spec:
  description: Every container has runAsNonRoot, its own or the pod's, and nothing sets it to false.
  severity: high
  category: Pod Security (restricted)
  match:
    kinds: [Workload]
  rules:
    - name: pod-non-root
      assert: pod.spec.securityContext.runAsNonRoot != `false`
      message: the pod lets its containers run as root
      fix: set the pod's securityContext.runAsNonRoot to true
    - name: non-root
      forEach: container in containers
      # A container that inherits false is left to the rule above.
      assert: >-
        container.securityContext.runAsNonRoot == `true`
        || (container.securityContext.runAsNonRoot == `null` && pod.spec.securityContext.runAsNonRoot != `null`)
      message: container "{{ container.name }}" may run as root
      fix: set securityContext.runAsNonRoot to true on the pod or the container
