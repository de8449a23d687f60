apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: allowed-storage-classes
spec:
  description: >-
    Claims, claim templates and ephemeral volumes use allowed storage classes.
    One that names no class is judged when its claim gets the cluster's default.
  severity: medium
  category: Platform
  match:
    kinds: [PersistentVolumeClaim, Workload]
  params:
    # Globs on the allowed classes. "" is a claim that asks for a volume with no class.
    storageClasses: ["*"]
  variables:
    - name: claims
      expression: >-
        if(object.kind == 'PersistentVolumeClaim', [object],
           concat(if(object.kind == 'StatefulSet', object.spec.volumeClaimTemplates, `[]`),
                  pod.spec.volumes[*].ephemeral.volumeClaimTemplate))
  rules:
    - name: storage-class
      forEach: claim in claims
      when: claim.spec.storageClassName != `null`
      assert: glob_match(params.storageClasses, claim.spec.storageClassName || '')
      message: storage class "{{ claim.spec.storageClassName }}" is not allowed
      fix: use a class that fits {{ params.storageClasses }}
    # Kubernetes still prefers this annotation to the field.
    - name: storage-class-annotation
      forEach: claim in claims
      when: claim.metadata.annotations."volume.beta.kubernetes.io/storage-class" != `null`
      assert: glob_match(params.storageClasses, claim.metadata.annotations."volume.beta.kubernetes.io/storage-class")
      message: the annotation volume.beta.kubernetes.io/storage-class names a class that is not allowed
      fix: remove it, and set storageClassName to a class that fits {{ params.storageClasses }}
