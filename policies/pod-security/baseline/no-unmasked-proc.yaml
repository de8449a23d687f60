apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-unmasked-proc
spec:
  description: >-
    Every container keeps the runtime's masks over /proc.
    From v1.35, a pod with hostUsers set to false is exempt.
  severity: high
  category: Pod Security (baseline)
  match:
    kinds: [Workload]
  params:
    # The release whose standard applies: latest, or one from v1.25 on, such as v1.34.
    version: latest
  variables:
    - name: inUserNamespace
      expression: release_at_least(params.version, 'v1.35') && pod.spec.hostUsers == `false`
  rules:
    - name: proc-mount
      forEach: container in containers
      assert: not_null(container.securityContext.procMount, 'Default') == 'Default' || inUserNamespace
      message: container "{{ container.name }}" unmasks /proc
      fix: remove securityContext.procMount
      remedy:
        - remove: container.securityContext.procMount
          caution: a container that runs containers of its own may need /proc unmasked
