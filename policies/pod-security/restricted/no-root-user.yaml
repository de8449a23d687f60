apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-root-user
spec:
  description: Neither the pod nor a container asks for user 0.
  severity: high
  category: Pod Security (restricted)
  match:
    kinds: [Workload]
  rules:
    - name: pod-root-user
      assert: pod.spec.securityContext.runAsUser != `0`
      message: the pod asks to run as root
      fix: set the pod's securityContext.runAsUser above 0, or remove it
    - name: root-user
      forEach: container in containers
      assert: container.securityContext.runAsUser != `0`
      message: container "{{ container.name }}" asks to run as root
      fix: set securityContext.runAsUser above 0, or remove it
