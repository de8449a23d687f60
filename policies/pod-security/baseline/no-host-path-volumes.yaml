apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-host-path-volumes
spec:
  description: A pod does not mount the node's own files.
  severity: critical
  category: Pod Security (baseline)
  match:
    kinds: [Workload]
  rules:
    - name: host-path
      forEach: volume in pod.spec.volumes
      assert: volume.hostPath == `null`
      message: volume "{{ volume.name }}" mounts a path of the node
      fix: use an emptyDir or a persistentVolumeClaim in place of hostPath
