apiVersion: admit.dev/v1
kind: Test
metadata:
  name: require-image-digest
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx@sha256:abababababababababababababababababababababababababababababababab
  cases:
    - name: a digest
      expect: pass
    - name: a tag and a digest
      set:
        spec.containers.0.image: "nginx:1.29@sha256:abababababababababababababababababababababababababababababababab"
      expect: pass
    - name: a tag
      set: {spec.containers.0.image: "nginx:1.29"}
      expect: {image-digest: {message: container "app", field: "spec.containers[0].image"}}
    - name: a digest that is cut short
      set: {spec.containers.0.image: "nginx@sha256:abab"}
      expect: fail
    - name: an init container
      set: {spec.initContainers.0: {name: setup, image: "busybox:1.37"}}
      expect: {image-digest: {message: container "setup"}}
    - name: an ephemeral container
      subresource: ephemeralcontainers
      set: {spec.ephemeralContainers.0: {name: debug, image: "busybox:1.37"}}
      expect: {image-digest: {message: container "debug", action: Deny}}
    - name: an image volume with a digest
      set:
        spec.volumes.0.name: data
        spec.volumes.0.image.reference: "models@sha256:abababababababababababababababababababababababababababababababab"
      expect: pass
    - name: an image volume with a tag
      set: {spec.volumes.0: {name: data, image: {reference: "models:1"}}}
      expect: {image-volume-digest: {message: volume "data"}}
    - name: a Deployment
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, namespace: shop}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: app, image: "nginx:1.29"}]}
      expect: fail
