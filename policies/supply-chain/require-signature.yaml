apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: require-signature
spec:
  description: >-
    Every container image and image volume is pinned to a digest that one of your signers has signed with cosign.
    Until you name a signer, it denies every image.
  severity: high
  category: Supply chain
  match:
    kinds: [Workload]
  signers: params.signers
  params:
    # Who may vouch for which images. Each has a name, globs of images, and a key or a keyless issuer and subject.
    signers: []
    # Globs on registry/repository, for images that are not checked, as in registry.k8s.io/*.
    exemptImages: []
  rules:
    - name: signed
      forEach: container in containers
      when: >-
        !(params.exemptImages)
        || !glob_match(params.exemptImages, join('/', image(container.image).[registry, repository] || `[]`))
      assert: signed(container.image)
      message: 'container "{{ container.name }}" is not signed: {{ signature_summary(container.image) }}'
      fix: sign the image with cosign, and refer to it by its digest
    - name: volume-signed
      forEach: volume in pod.spec.volumes
      when: >-
        volume.image != `null`
        && !glob_match(params.exemptImages, join('/', image(volume.image.reference).[registry, repository] || `[]`))
      assert: signed(volume.image.reference)
      message: 'volume "{{ volume.name }}" is not signed: {{ signature_summary(volume.image.reference) }}'
      fix: sign the image with cosign, and refer to it by its digest
