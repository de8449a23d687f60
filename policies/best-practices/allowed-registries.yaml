apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: allowed-registries
spec:
  description: >-
    Every container image and image volume comes from a listed registry or repository.
    The reference is parsed as a runtime does, so nginx is docker.io/library/nginx.
  severity: high
  category: Best practices
  match:
    kinds: [Workload]
  params:
    # Globs on the registry's host, with its port if it has one. Replace these public ones with your own.
    registries: [docker.io, gcr.io, ghcr.io, mcr.microsoft.com, public.ecr.aws, quay.io, registry.k8s.io]
    # Globs on registry/repository, for part of a registry, as in ghcr.io/acme/*. Write the host in full.
    repositories: []
  rules:
    - name: registry
      forEach: container in containers
      assert: >-
        glob_match(params.registries, image(container.image).registry || '')
        || glob_match(params.repositories, join('/', image(container.image).[registry, repository] || `[]`))
      message: container "{{ container.name }}" pulls from {{ image(container.image).registry }}, which is not allowed for this image
      fix: use an image from {{ concat(params.registries, params.repositories) }}
    - name: volume-registry
      forEach: volume in pod.spec.volumes
      when: volume.image != `null`
      assert: >-
        glob_match(params.registries, image(volume.image.reference).registry || '')
        || glob_match(params.repositories, join('/', image(volume.image.reference).[registry, repository] || `[]`))
      message: volume "{{ volume.name }}" pulls from {{ image(volume.image.reference).registry }}, which is not allowed for this image
      fix: use an image from {{ concat(params.registries, params.repositories) }}
