apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: safe-volume-types
spec:
  description: A pod reaches storage only through claims, CSI drivers and the volume types that Kubernetes fills itself.
  severity: medium
  category: Pod Security (restricted)
  match:
    kinds: [Workload]
  rules:
    - name: volume-type
      forEach: volume in pod.spec.volumes
      assert: >-
        not_null(volume.projected, volume.configMap, volume.secret, volume.emptyDir, volume.persistentVolumeClaim,
        volume.downwardAPI, volume.csi, volume.ephemeral, volume.image) != `null`
      field: volume
      message: volume "{{ volume.name }}" is of a type that is not allowed
      fix: use a persistentVolumeClaim, or a configMap, csi, downwardAPI, emptyDir, ephemeral, image, projected or secret volume
