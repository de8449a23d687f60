apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: non-root-containers
spec:
  description: >-
    Every container has runAsNonRoot, its own or the pod's, and nothing sets it to false.
    From v1.35, a pod with hostUsers set to false is exempt.
  severity: high
  category: Pod Security (restricted)
  match:
    kinds: [Workload]
  params:
    # The release whose standard applies: latest, or one from v1.25 on, such as v1.34.
    version: latest
  variables:
    - name: inUserNamespace
      expression: release_at_least(params.version, 'v1.35') && pod.spec.hostUsers == `false`
  rules:
    - name: pod-non-root
      assert: pod.spec.securityContext.runAsNonRoot != `false` || inUserNamespace
      message: the pod lets its containers run as root
      fix: set the pod's securityContext.runAsNonRoot to true
      remedy:
        - set: pod.spec.securityContext.runAsNonRoot
          value: true
          caution: runAsNonRoot stops an image that runs as root, or whose user is not a number
    - name: non-root
      forEach: container in containers
      # A container that inherits false is left to the rule above.
      assert: >-
        container.securityContext.runAsNonRoot == `true`
        || (container.securityContext.runAsNonRoot == `null` && pod.spec.securityContext.runAsNonRoot != `null`)
        || inUserNamespace
      message: container "{{ container.name }}" may run as root
      fix: set securityContext.runAsNonRoot to true on the pod or the container
      remedy:
        - set: container.securityContext.runAsNonRoot
          value: true
          caution: runAsNonRoot stops an image that runs as root, or whose user is not a number
