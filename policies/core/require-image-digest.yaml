apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: require-image-digest
spec:
  description: Every container image and image volume is pinned to a digest, so that what runs is what was reviewed.
  severity: high
  category: Core
  match:
    kinds: [Workload]
  rules:
    - name: image-digest
      forEach: container in containers
      assert: regex_match('@(?:sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$', container.image || '')
      message: the image of container "{{ container.name }}" is not pinned to a digest
      fix: end the image with @sha256:<digest>, which `crane digest IMAGE` prints
    - name: image-volume-digest
      forEach: volume in pod.spec.volumes
      when: volume.image != `null`
      assert: regex_match('@(?:sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$', volume.image.reference || '')
      message: the image of volume "{{ volume.name }}" is not pinned to a digest
      fix: end the reference with @sha256:<digest>, which `crane digest IMAGE` prints
