apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-latest-tag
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
    - name: a version
      expect: pass
    - name: latest
      set: {spec.containers.0.image: "nginx:latest"}
      expect: {tag: {message: container "app" follows the tag latest}}
    - name: no tag
      set: {spec.containers.0.image: nginx}
      expect: fail
    - name: a port is not a tag
      set: {spec.containers.0.image: "registry.example.com:5000/web"}
      expect: fail
    - name: a digest overrides latest
      set:
        spec.containers.0.image: "nginx:latest@sha256:abababababababababababababababababababababababababababababababab"
      expect: pass
    - name: a tag that only starts with latest
      set: {spec.containers.0.image: "nginx:latest-1.29"}
      expect: pass
    - name: more moving tags
      params: {movingTags: [latest, "main-*"]}
      set: {spec.containers.0.image: "web:main-amd64"}
      expect: fail
    - name: an ephemeral container
      subresource: ephemeralcontainers
      set: {spec.ephemeralContainers.0: {name: debug, image: busybox}}
      expect: {tag: {message: container "debug"}}
    - name: an image volume with a version
      set: {spec.volumes.0: {name: data, image: {reference: "models:1"}}}
      expect: pass
    - name: an image volume with no tag
      set: {spec.volumes.0: {name: data, image: {reference: models}}}
      expect: {volume-tag: {message: volume "data"}}
