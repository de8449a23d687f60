apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-latest-tag
spec:
  description: No container image or image volume follows the tag latest, which is also what no tag means. A digest overrides any tag.
  severity: medium
  category: Best practices
  match:
    kinds: [Workload]
  params:
    # Globs on the tags that move.
    movingTags: [latest]
  rules:
    - name: tag
      forEach: container in containers
      assert: image(container.image).digest || !glob_match(params.movingTags, image(container.image).tag || 'latest')
      message: container "{{ container.name }}" follows the tag {{ image(container.image).tag || 'latest' }}
      fix: name a version or a digest
    - name: volume-tag
      forEach: volume in pod.spec.volumes
      when: volume.image != `null`
      assert: >-
        image(volume.image.reference).digest
        || !glob_match(params.movingTags, image(volume.image.reference).tag || 'latest')
      message: volume "{{ volume.name }}" follows the tag {{ image(volume.image.reference).tag || 'latest' }}
      fix: name a version or a digest
