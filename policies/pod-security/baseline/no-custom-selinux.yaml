apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-custom-selinux
spec:
  description: The SELinux type is one meant for containers, and no SELinux user or role is set.
  severity: high
  category: Pod Security (baseline)
  match:
    kinds: [Workload]
  params:
    # The release whose standard applies: latest, or one from v1.25 on, such as v1.34.
    version: latest
    # A list of the SELinux types that may be set, in place of the standard's.
    selinuxTypes: null
  variables:
    - name: standard
      expression: >-
        concat(['container_t', 'container_init_t', 'container_kvm_t'],
               if(release_at_least(params.version, 'v1.31'), ['container_engine_t'], `[]`))
    - name: allowed
      expression: unique(not_null(params.selinuxTypes, standard))
  rules:
    - name: pod-selinux
      forEach: option in items(pod.spec.securityContext.seLinuxOptions)
      when: option.key != 'level'
      assert: "!(option.value) || (option.key == 'type' && contains(allowed, option.value))"
      message: the pod sets the SELinux {{ option.key }} {{ option.value }}
      fix: remove securityContext.seLinuxOptions.{{ option.key }} from the pod
      remedy:
        - remove: option
          caution: with the default SELinux label, a container may lose access to files
    - name: selinux
      forEach:
        - container in containers
        - option in items(container.securityContext.seLinuxOptions)
      when: option.key != 'level'
      assert: "!(option.value) || (option.key == 'type' && contains(allowed, option.value))"
      message: container "{{ container.name }}" sets the SELinux {{ option.key }} {{ option.value }}
      fix: remove securityContext.seLinuxOptions.{{ option.key }}
      remedy:
        - remove: option
          caution: with the default SELinux label, a container may lose access to files
