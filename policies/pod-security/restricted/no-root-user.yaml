apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-root-user
spec:
  description: >-
    Neither the pod nor a container asks for user 0.
    From v1.35, a pod with hostUsers set to false is exempt.
  severity: high
  category: Pod Security (restricted)
  match:
    kinds: [Workload]
  params:
    # The release whose standard applies: latest, or one from v1.25 on, such as v1.34.
    version: latest
  variables:
    - name: inUserNamespace
      expression: release_at_least(params.version, 'v1.35') && pod.spec.hostUsers == `false`
  rules:
    - name: pod-root-user
      assert: pod.spec.securityContext.runAsUser != `0` || inUserNamespace
      message: the pod asks to run as root
      fix: set the pod's securityContext.runAsUser above 0, or remove it
      remedy:
        - remove: pod.spec.securityContext.runAsUser
          caution: without runAsUser, a container runs as its image's user
    - name: root-user
      forEach: container in containers
      assert: container.securityContext.runAsUser != `0` || inUserNamespace
      message: container "{{ container.name }}" asks to run as root
      fix: set securityContext.runAsUser above 0, or remove it
      remedy:
        - remove: container.securityContext.runAsUser
          caution: without runAsUser, a container runs as its image's user
