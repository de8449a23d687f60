apiVersion: admit.dev/v1
kind: PolicyException
metadata:
  name: tracing-agent
spec:
  policies: [no-privileged-containers]
  match:
    namespaces: [monitoring]
    containers: [agent]
    images: [registry.example.com/vendor/agent:*]
  reason: The agent loads eBPF programs. Its next major version needs only CAP_BPF.
  expires: 2030-06-30
