apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: limit-ceilings
spec:
  description: >-
    No limit of a container or a pod is above a ceiling.
    It does not ask for limits to be set: builtin:core/require-resource-limits does.
  severity: medium
  category: Best practices
  match:
    kinds: [Workload]
  params:
    # The highest limit for each resource.
    maxLimits: {cpu: "16", memory: 64Gi}
  rules:
    - name: limit-ceiling
      forEach:
        - container in concat(pod.spec.initContainers, pod.spec.containers)
        - limit in items(container.resources.limits)
      when: lookup(params.maxLimits, limit.key) != `null`
      assert: quantity(limit.value) <= quantity(lookup(params.maxLimits, limit.key))
      message: the {{ limit.key }} limit of container "{{ container.name }}" is above {{ lookup(params.maxLimits, limit.key) }}
      fix: lower resources.limits.{{ limit.key }}
      remedy:
        - set: limit.value
          value: "{{ lookup(params.maxLimits, limit.key) }}"
          caution: a container is throttled at its CPU limit, and killed at its memory limit
    - name: pod-limit-ceiling
      forEach: limit in items(pod.spec.resources.limits)
      when: lookup(params.maxLimits, limit.key) != `null`
      assert: quantity(limit.value) <= quantity(lookup(params.maxLimits, limit.key))
      message: the pod's {{ limit.key }} limit is above {{ lookup(params.maxLimits, limit.key) }}
      fix: lower the pod's resources.limits.{{ limit.key }}
      remedy:
        - set: limit.value
          value: "{{ lookup(params.maxLimits, limit.key) }}"
          caution: a container is throttled at its CPU limit, and killed at its memory limit
