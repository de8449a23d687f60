apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: default-proc-mount
spec:
  description: >-
    No container unmasks /proc, even in a user namespace.
    Before v1.35 this is left to no-unmasked-proc, which then exempts no pod.
  severity: high
  category: Pod Security (restricted)
  match:
    kinds: [Workload]
  params:
    # The release whose standard applies: latest, or one from v1.25 on, such as v1.34.
    version: latest
  when: release_at_least(params.version, 'v1.35')
  rules:
    - name: default-proc-mount
      forEach: container in containers
      assert: not_null(container.securityContext.procMount, 'Default') == 'Default'
      message: container "{{ container.name }}" unmasks /proc
      fix: remove securityContext.procMount
      remedy:
        - remove: container.securityContext.procMount
          caution: a container that runs containers of its own may need /proc unmasked
