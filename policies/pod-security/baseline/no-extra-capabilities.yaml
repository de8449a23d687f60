apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-extra-capabilities
spec:
  description: No container adds a Linux capability beyond those that runtimes grant by default.
  severity: high
  category: Pod Security (baseline)
  match:
    kinds: [Workload]
  params:
    # The capabilities that a container may add.
    defaultCapabilities:
      - AUDIT_WRITE
      - CHOWN
      - DAC_OVERRIDE
      - FOWNER
      - FSETID
      - KILL
      - MKNOD
      - NET_BIND_SERVICE
      - SETFCAP
      - SETGID
      - SETPCAP
      - SETUID
      - SYS_CHROOT
  rules:
    - name: extra-capability
      forEach:
        - container in containers
        - capability in container.securityContext.capabilities.add
      assert: contains(params.defaultCapabilities, capability)
      message: container "{{ container.name }}" adds {{ capability }}, which is not a default capability
      fix: remove it from securityContext.capabilities.add
      remedy:
        - remove: capability
          caution: a program that needs a removed capability fails
