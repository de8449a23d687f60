apiVersion: admit.dev/v1
kind: Test
metadata:
  name: require-signature
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: &image ghcr.io/acme/web@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
  params:
    signers:
      - name: ci
        images: [ghcr.io/acme/*]
        keyless: {issuer: "https://token.actions.githubusercontent.com", subject: "https://github.com/acme/*"}
  images: [{image: *image, signedBy: [ci]}]
  cases:
    - name: signed
      expect: pass
    - name: unsigned
      images: []
      expect: {signed: {message: wanted signer "ci"}}
    - name: an attestation is no signature
      images: [{image: *image, attestations: [{signer: ci, predicateType: "https://slsa.dev/provenance/v1"}]}]
      expect: fail
    - name: no signer is named
      params: {signers: []}
      expect: {signed: {message: the policy has no signers}}
    - name: a tag
      set: {spec.containers.0.image: "ghcr.io/acme/web:1"}
      expect: {signed: {message: a tag is never taken as verified}}
    - name: an image that no signer is for
      set: {spec.containers.0.image: nginx}
      expect: {signed: {message: no signer of the policy is for this image}}
    - name: an exempt image
      params: {exemptImages: [docker.io/library/*]}
      set: {spec.containers.0.image: nginx}
      expect: pass
    - name: the registry is down
      images: [{image: *image, unreachable: true}]
      expect: {signed: {result: error, message: could not reach}}
    - name: an image volume
      set: {spec.volumes: [{name: model, image: {reference: "ghcr.io/acme/model:1"}}]}
      expect: {signed: pass, volume-signed: fail}
