apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-host-ports
spec:
  description: No container listens on a port of the node.
  severity: medium
  category: Pod Security (baseline)
  match:
    kinds: [Workload]
  params:
    # Host ports that may be used all the same, as numbers.
    hostPorts: []
  rules:
    - name: host-port
      forEach:
        - container in containers
        - port in container.ports
      assert: port.hostPort == `null` || port.hostPort == `0` || contains(params.hostPorts, port.hostPort)
      message: container "{{ container.name }}" uses port {{ port.hostPort }} of the node
      fix: remove hostPort, and reach the container through a Service
      remedy:
        - remove: port.hostPort
          caution: without hostPort, a container is not reached at the node's address
