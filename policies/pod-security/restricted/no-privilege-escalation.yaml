apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-privilege-escalation
spec:
  description: No process can gain more rights than its parent has, such as through a setuid file.
  severity: high
  category: Pod Security (restricted)
  match:
    kinds: [Workload]
  params:
    # Whether a pod with spec.os.name: windows passes. The API server refuses the field there.
    exemptWindows: true
  rules:
    - name: privilege-escalation
      forEach: container in containers
      assert: >-
        container.securityContext.allowPrivilegeEscalation == `false`
        || (params.exemptWindows && pod.spec.os.name == 'windows')
      message: container "{{ container.name }}" allows privilege escalation
      fix: set securityContext.allowPrivilegeEscalation to false
      remedy:
        - set: container.securityContext.allowPrivilegeEscalation
          value: false
          caution: without privilege escalation, sudo and other setuid programs fail
