apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: require-resource-limits
spec:
  description: >-
    Every regular, init and sidecar container has non-zero limits, its own or the pod's.
    Ephemeral containers cannot have resources, and are exempt.
  severity: medium
  category: Core
  match:
    kinds: [Workload]
  params:
    # The resources that need a limit.
    resources: [cpu, memory]
    # The limits that the remedy fills in, such as {cpu: 500m, memory: 256Mi}.
    defaultLimits: {}
  rules:
    - name: resource-limits
      forEach:
        - container in concat(pod.spec.initContainers, pod.spec.containers)
        - resource in params.resources
      assert: >-
        quantity(lookup(container.resources.limits, resource)) > `0`
        || quantity(lookup(pod.spec.resources.limits, resource)) > `0`
      message: container "{{ container.name }}" has no {{ resource }} limit
      fix: set resources.limits.{{ resource }} above zero on the container or the pod
      remedy:
        - set: lookup(container.resources.limits, resource)
          value: "{{ lookup(params.defaultLimits, resource) }}"
          caution: a container is throttled at its CPU limit, and killed at its memory limit
