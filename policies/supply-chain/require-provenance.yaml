apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: require-provenance
spec:
  description: >-
    Every container image and image volume is pinned to a digest that has SLSA provenance (v1 or v0.2) from one of your
    signers, with a listed builder and source. Until you name a signer, it denies every image.
  severity: high
  category: Supply chain
  match:
    kinds: [Workload]
  signers: params.signers
  params:
    # Who may vouch for which images. Each has a name, globs of images, and a key or a keyless issuer and subject.
    signers: []
    # Globs on the builder's id.
    builders: ["*"]
    # Globs on what was built, as in git+https://github.com/acme/*@refs/heads/main. In v1 that is the first of resolvedDependencies, and in v0.2 configSource.
    sources: ["*"]
    # Globs on registry/repository, for images that are not checked, as in registry.k8s.io/*.
    exemptImages: []
  variables:
    - name: provenance
      expression: "['https://slsa.dev/provenance/v1', 'https://slsa.dev/provenance/v0.2']"
    # A branch can be named x@refs/heads/main, which a glob such as acme/*@refs/heads/main would take for main.
    - name: two_refs
      expression: "'*@refs/*@refs/*'"
  rules:
    - name: provenance
      forEach: container in containers
      when: >-
        !glob_match(params.exemptImages, join('/', image(container.image).[registry, repository] || `[]`))
      assert: >-
        attestations(container.image, provenance)[?
          glob_match(root().params.builders, predicate.runDetails.builder.id || predicate.builder.id || '')
          && glob_match(
            root().params.sources,
            predicate.buildDefinition.resolvedDependencies[0].uri || predicate.invocation.configSource.uri || ''
          )
          && !glob_match(
            root().two_refs,
            predicate.buildDefinition.resolvedDependencies[0].uri || predicate.invocation.configSource.uri || ''
          )
        ]
      message: >-
        container "{{ container.name }}" has no SLSA provenance with an allowed builder and source:
        {{ attestations(container.image, provenance)[*].predicate.concat_strings(
          'found one built by ', runDetails.builder.id || builder.id || 'no named builder',
          ' from ', buildDefinition.resolvedDependencies[0].uri || invocation.configSource.uri || 'no named source'
        ) || signature_summary(container.image) }}
      fix: use the digest of an image whose provenance has a builder among {{ params.builders }} and a source among {{ params.sources }}
    - name: volume-provenance
      forEach: volume in pod.spec.volumes
      when: >-
        volume.image != `null`
        && !glob_match(params.exemptImages, join('/', image(volume.image.reference).[registry, repository] || `[]`))
      assert: >-
        attestations(volume.image.reference, provenance)[?
          glob_match(root().params.builders, predicate.runDetails.builder.id || predicate.builder.id || '')
          && glob_match(
            root().params.sources,
            predicate.buildDefinition.resolvedDependencies[0].uri || predicate.invocation.configSource.uri || ''
          )
          && !glob_match(
            root().two_refs,
            predicate.buildDefinition.resolvedDependencies[0].uri || predicate.invocation.configSource.uri || ''
          )
        ]
      message: >-
        volume "{{ volume.name }}" has no SLSA provenance with an allowed builder and source:
        {{ attestations(volume.image.reference, provenance)[*].predicate.concat_strings(
          'found one built by ', runDetails.builder.id || builder.id || 'no named builder',
          ' from ', buildDefinition.resolvedDependencies[0].uri || invocation.configSource.uri || 'no named source'
        ) || signature_summary(volume.image.reference) }}
      fix: use the digest of an image whose provenance has a builder among {{ params.builders }} and a source among {{ params.sources }}
