apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: read-only-root-filesystem
spec:
  description: >-
    Regular, init and sidecar containers cannot write to their image's files.
    Windows pods cannot have the setting, and ephemeral containers are exempt so that kubectl debug works.
  severity: medium
  category: Best practices
  match:
    kinds: [Workload]
  params:
    # Globs on the images that may write, as written in the pod.
    writableImages: []
  rules:
    - name: read-only-root
      when: pod.spec.os.name != 'windows'
      forEach: container in concat(pod.spec.initContainers, pod.spec.containers)
      assert: container.securityContext.readOnlyRootFilesystem == `true` || glob_match(params.writableImages, container.image || '')
      field: container.securityContext.readOnlyRootFilesystem
      message: container "{{ container.name }}" can write to its root filesystem
      fix: set securityContext.readOnlyRootFilesystem to true, and mount an emptyDir where it has to write
      remedy:
        - set: container.securityContext.readOnlyRootFilesystem
          value: true
          caution: with a read-only root filesystem, a program needs a volume wherever it writes, such as /tmp
