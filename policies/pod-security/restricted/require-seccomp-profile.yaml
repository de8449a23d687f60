apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: require-seccomp-profile
spec:
  description: Every container is confined by a seccomp profile, its own or the pod's.
  severity: high
  category: Pod Security (restricted)
  match:
    kinds: [Workload]
  params:
    # Whether a pod with spec.os.name: windows passes. The API server refuses the field there.
    exemptWindows: true
  rules:
    - name: pod-seccomp-profile
      assert: >-
        pod.spec.securityContext.seccompProfile.type == `null`
        || contains(['RuntimeDefault', 'Localhost'], pod.spec.securityContext.seccompProfile.type)
        || (params.exemptWindows && pod.spec.os.name == 'windows')
      message: the pod's seccomp profile does not confine it
      fix: set the pod's securityContext.seccompProfile.type to RuntimeDefault or Localhost
      remedy:
        - set: pod.spec.securityContext.seccompProfile.type
          value: RuntimeDefault
          caution: the RuntimeDefault seccomp profile blocks some system calls
    - name: seccomp-profile
      forEach: container in containers
      # A container that inherits a bad profile is left to the rule above.
      assert: >-
        (container.securityContext.seccompProfile.type == `null` && pod.spec.securityContext.seccompProfile.type)
        || contains(['RuntimeDefault', 'Localhost'], container.securityContext.seccompProfile.type)
        || (params.exemptWindows && pod.spec.os.name == 'windows')
      message: container "{{ container.name }}" is not confined by a seccomp profile
      fix: set securityContext.seccompProfile.type to RuntimeDefault on the pod or the container
      remedy:
        - set: container.securityContext.seccompProfile.type
          value: RuntimeDefault
          caution: the RuntimeDefault seccomp profile blocks some system calls
