apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: drop-capabilities
spec:
  description: Every container drops all Linux capabilities, and adds back at most NET_BIND_SERVICE.
  severity: high
  category: Pod Security (restricted)
  match:
    kinds: [Workload]
  params:
    # The capabilities that a container may add back.
    capabilities: [NET_BIND_SERVICE]
    # Whether a pod with spec.os.name: windows passes. The API server refuses the field there.
    exemptWindows: true
  rules:
    - name: drop-all
      forEach: container in containers
      assert: >-
        contains(container.securityContext.capabilities.drop || `[]`, 'ALL')
        || (params.exemptWindows && pod.spec.os.name == 'windows')
      message: container "{{ container.name }}" does not drop all capabilities
      fix: set securityContext.capabilities.drop to [ALL]
      remedy:
        - add: container.securityContext.capabilities.drop
          value: ALL
          caution: with no capabilities, a program cannot change its user or the owner of a file, and may not bind a port below 1024
    - name: added-capability
      forEach:
        - container in containers
        - capability in container.securityContext.capabilities.add
      assert: contains(params.capabilities, capability) || (params.exemptWindows && pod.spec.os.name == 'windows')
      message: container "{{ container.name }}" adds {{ capability }} back
      fix: remove it from securityContext.capabilities.add
      remedy:
        - remove: capability
          caution: a program that needs a removed capability fails
