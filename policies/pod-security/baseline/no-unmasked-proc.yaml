apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-unmasked-proc
spec:
  description: Every container keeps the runtime's masks over /proc.
  severity: high
  category: Pod Security (baseline)
  match:
    kinds: [Workload]
  rules:
    - name: proc-mount
      forEach: container in containers
      assert: container.securityContext.procMount == `null` || container.securityContext.procMount == 'Default'
      message: container "{{ container.name }}" unmasks /proc
      fix: remove securityContext.procMount
