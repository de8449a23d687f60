apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-unconfined-seccomp
spec:
  description: Neither the pod nor a container turns seccomp off.
  severity: high
  category: Pod Security (baseline)
  match:
    kinds: [Workload]
  rules:
    - name: pod-unconfined
      assert: >-
        pod.spec.securityContext.seccompProfile.type == `null`
        || contains(['RuntimeDefault', 'Localhost'], pod.spec.securityContext.seccompProfile.type)
      message: the pod turns seccomp off
      fix: set the pod's securityContext.seccompProfile.type to RuntimeDefault or Localhost
      remedy:
        - set: pod.spec.securityContext.seccompProfile.type
          value: RuntimeDefault
          caution: the RuntimeDefault seccomp profile blocks some system calls
    - name: unconfined
      forEach: container in containers
      assert: >-
        container.securityContext.seccompProfile.type == `null`
        || contains(['RuntimeDefault', 'Localhost'], container.securityContext.seccompProfile.type)
      message: container "{{ container.name }}" turns seccomp off
      fix: set securityContext.seccompProfile.type to RuntimeDefault or Localhost
      remedy:
        - set: container.securityContext.seccompProfile.type
          value: RuntimeDefault
          caution: the RuntimeDefault seccomp profile blocks some system calls
