apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: require-run-as-non-root
spec:
  description: No container may run as root. A container's own setting overrides the pod's.
  severity: high
  category: Core
  match:
    kinds: [Workload]
  rules:
    - name: run-as-non-root
      forEach: container in containers
      assert: >-
        not_null(container.securityContext.runAsNonRoot, pod.spec.securityContext.runAsNonRoot) == `true`
        && not_null(container.securityContext.runAsUser, pod.spec.securityContext.runAsUser) != `0`
      message: container "{{ container.name }}" may run as root
      fix: set securityContext.runAsNonRoot to true on the pod or the container, and do not set runAsUser to 0
      remedy:
        - set: container.securityContext.runAsNonRoot
          value: true
          when: not_null(container.securityContext.runAsNonRoot, pod.spec.securityContext.runAsNonRoot) != `true`
          caution: runAsNonRoot stops an image that runs as root, or whose user is not a number
        - remove: container.securityContext.runAsUser
          when: container.securityContext.runAsUser == `0`
          caution: without runAsUser, a container runs as its image's user
        - remove: pod.spec.securityContext.runAsUser
          when: pod.spec.securityContext.runAsUser == `0` && not_null(container.securityContext.runAsUser, `0`) == `0`
          caution: without runAsUser, a container runs as its image's user
