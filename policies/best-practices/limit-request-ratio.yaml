apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: limit-request-ratio
spec:
  description: No limit is many times its request, so that a node is not promised far more than it has.
  severity: low
  category: Best practices
  match:
    kinds: [Workload]
  params:
    # For each resource, how many times its request a limit may be.
    maxRatios: {cpu: 10, memory: 4}
  rules:
    - name: ratio
      forEach:
        - container in concat(pod.spec.initContainers, pod.spec.containers)
        - limit in items(container.resources.limits)
      # A request that is left out is copied from the limit.
      when: lookup(params.maxRatios, limit.key) != `null` && lookup(container.resources.requests, limit.key) != `null`
      assert: >-
        quantity(limit.value)
        <= multiply(quantity(lookup(container.resources.requests, limit.key)), quantity(lookup(params.maxRatios, limit.key)))
      message: >-
        the {{ limit.key }} limit of container "{{ container.name }}" is over {{ lookup(params.maxRatios, limit.key) }}
        times its request of {{ lookup(container.resources.requests, limit.key) }}
      fix: raise resources.requests.{{ limit.key }}, or lower the limit
    - name: pod-ratio
      forEach: limit in items(pod.spec.resources.limits)
      when: lookup(params.maxRatios, limit.key) != `null` && lookup(pod.spec.resources.requests, limit.key) != `null`
      assert: >-
        quantity(limit.value)
        <= multiply(quantity(lookup(pod.spec.resources.requests, limit.key)), quantity(lookup(params.maxRatios, limit.key)))
      message: >-
        the pod's {{ limit.key }} limit is over {{ lookup(params.maxRatios, limit.key) }}
        times its request of {{ lookup(pod.spec.resources.requests, limit.key) }}
      fix: raise the pod's resources.requests.{{ limit.key }}, or lower its limit
