apiVersion: admit.dev/v1
kind: Test
metadata:
  name: allowed-registries
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.29
  cases:
    - name: a short name is on Docker Hub
      expect: pass
    - name: an unlisted registry
      set: {spec.containers.0.image: registry.example.com/web}
      expect: {registry: {message: pulls from registry.example.com}}
    - name: your registry
      params: {registries: [registry.example.com], repositories: [ghcr.io/acme/*]}
      set: {spec.containers.0.image: registry.example.com/shop/web}
      expect: pass
    - name: a host that starts like yours
      params: {registries: [registry.example.com], repositories: [ghcr.io/acme/*]}
      set: {spec.containers.0.image: registry.example.com.other.example/web}
      expect: fail
    - name: your host as a path
      params: {registries: [registry.example.com], repositories: [ghcr.io/acme/*]}
      set: {spec.containers.0.image: other.example/registry.example.com/web}
      expect: fail
    - name: your host on another port
      params: {registries: [registry.example.com], repositories: [ghcr.io/acme/*]}
      set: {spec.containers.0.image: "registry.example.com:5000/web"}
      expect: fail
    - name: your host with no path is a name on Docker Hub
      params: {registries: [registry.example.com], repositories: [ghcr.io/acme/*]}
      set: {spec.containers.0.image: registry.example.com}
      expect: {registry: {message: docker.io}}
    - name: your part of a registry
      params: {registries: [registry.example.com], repositories: [ghcr.io/acme/*]}
      set: {spec.containers.0.image: ghcr.io/acme/web}
      expect: pass
    - name: a part that starts like yours
      params: {registries: [registry.example.com], repositories: [ghcr.io/acme/*]}
      set: {spec.containers.0.image: ghcr.io/acme-labs/web}
      expect: fail
    - name: a wildcard stays within the host
      params: {registries: ["*.example.com"]}
      set: {spec.containers.0.image: other.example/a.example.com/web}
      expect: fail
    - name: no reference at all
      set: {spec.containers.0.image: Not An Image}
      expect: error
    - name: an init container
      set: {spec.initContainers.0: {name: setup, image: other.example/setup}}
      expect: {registry: {message: container "setup"}}
    - name: an ephemeral container
      subresource: ephemeralcontainers
      set: {spec.ephemeralContainers.0: {name: debug, image: other.example/debug}}
      expect: {registry: {message: container "debug", action: Deny}}
    - name: an image volume
      set: {spec.volumes.0: {name: data, image: {reference: quay.io/acme/models}}}
      expect: pass
    - name: an image volume from elsewhere
      set: {spec.volumes.0: {name: data, image: {reference: other.example/models}}}
      expect: {volume-registry: {message: volume "data"}}
