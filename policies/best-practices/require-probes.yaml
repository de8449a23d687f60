apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: require-probes
spec:
  description: >-
    Every regular container of a long-running pod has probes.
    Pods that run to completion, such as those of Jobs, are exempt, as are init, sidecar and ephemeral containers.
  severity: medium
  category: Best practices
  match:
    kinds: [Workload]
  params:
    # The probes that a container needs, of readinessProbe, livenessProbe and startupProbe.
    probes: [readinessProbe]
  rules:
    - name: probe
      when: pod.spec.restartPolicy != 'Never' && pod.spec.restartPolicy != 'OnFailure'
      forEach:
        - container in pod.spec.containers
        - probe in params.probes
      assert: lookup(container, probe) != `null`
      message: container "{{ container.name }}" has no {{ probe }}
      fix: add a {{ probe }} with httpGet, tcpSocket, grpc or exec
