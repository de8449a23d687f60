apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: core
spec:
  extends: builtin:core
  workloads:
    - kind: Rollout.argoproj.io
      template: spec.template
