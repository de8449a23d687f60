apiVersion: admit.dev/v1
kind: Test
metadata:
  name: tracing-agent
spec:
  policies: [builtin:pod-security/baseline, agent.yaml]
  object: manifests.yaml
  now: 2030-01-01
  cases:
    - name: the other container is still checked
      expect: {privileged: {message: container "uploader", count: 1}}
    - name: the agent alone is excepted
      set: {spec.containers.1: null}
      expect: {privileged: {result: skip, message: eBPF}}
    - name: another image cannot borrow its name
      set: {spec.containers.1: null, spec.containers.0.image: "busybox:1.37"}
      expect: fail
    - name: the exception ends
      now: 2030-06-30
      set: {spec.containers.1: null}
      expect: fail
