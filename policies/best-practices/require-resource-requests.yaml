apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: require-resource-requests
spec:
  description: >-
    Every regular, init and sidecar container has non-zero requests, its own or the pod's.
    A limit with no request counts, because Kubernetes copies it. Ephemeral containers cannot have resources.
  severity: medium
  category: Best practices
  match:
    kinds: [Workload]
  params:
    # The resources that need a request.
    requests: [cpu, memory]
    # The requests that the remedy fills in, such as {cpu: 100m, memory: 128Mi}.
    defaultRequests: {}
  rules:
    - name: resource-requests
      forEach:
        - container in concat(pod.spec.initContainers, pod.spec.containers)
        - resource in params.requests
      assert: >-
        quantity(not_null(lookup(container.resources.requests, resource), lookup(container.resources.limits, resource))) > `0`
        || quantity(not_null(lookup(pod.spec.resources.requests, resource), lookup(pod.spec.resources.limits, resource))) > `0`
      message: container "{{ container.name }}" has no {{ resource }} request
      fix: set resources.requests.{{ resource }} above zero on the container or the pod
      remedy:
        - set: lookup(container.resources.requests, resource)
          value: "{{ lookup(params.defaultRequests, resource) }}"
          caution: a pod waits until a node has room for its requests
