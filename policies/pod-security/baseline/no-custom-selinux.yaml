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
    # The SELinux types that may be set.
    selinuxTypes: [container_t, container_init_t, container_kvm_t, container_engine_t]
  rules:
    - name: pod-selinux
      forEach: option in items(pod.spec.securityContext.seLinuxOptions)
      when: option.key != 'level'
      assert: "!(option.value) || (option.key == 'type' && contains(params.selinuxTypes, option.value))"
      message: the pod sets the SELinux {{ option.key }} {{ option.value }}
      fix: remove securityContext.seLinuxOptions.{{ option.key }} from the pod
    - name: selinux
      forEach:
        - container in containers
        - option in items(container.securityContext.seLinuxOptions)
      when: option.key != 'level'
      assert: "!(option.value) || (option.key == 'type' && contains(params.selinuxTypes, option.value))"
      message: container "{{ container.name }}" sets the SELinux {{ option.key }} {{ option.value }}
      fix: remove securityContext.seLinuxOptions.{{ option.key }}
