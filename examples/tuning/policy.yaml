apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: baseline
spec:
  extends: builtin:pod-security/baseline
  exclude:
    namespaces: [node-agents]
  params:
    hostPorts: [9100]
---
apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: restricted-soon
spec:
  extends: builtin:pod-security/restricted
  action: Warn
  match:
    namespaceSelector:
      matchLabels: {environment: production}
---
apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: our-registry
spec:
  extends: builtin:best-practices/allowed-registries
  params:
    registries: [registry.example.com]
    repositories: [ghcr.io/example/*]
