apiVersion: admit.dev/v1
kind: Test
metadata:
  name: require-provenance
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
    builders: ["https://github.com/acme/builder/*"]
    sources: ["git+https://github.com/acme/*@refs/heads/main"]
  images:
    - image: *image
      attestations:
        - signer: ci
          predicateType: https://slsa.dev/provenance/v1
          predicate:
            runDetails: {builder: {id: "https://github.com/acme/builder/v1"}}
            buildDefinition:
              resolvedDependencies:
                - uri: git+https://github.com/acme/web@refs/heads/main
                - uri: git+https://github.com/acme/library@refs/tags/v1
  cases:
    - name: built from main
      expect: pass
    - name: a dependency is not the source
      params: {sources: ["*@refs/tags/*"]}
      expect: {provenance: {message: from git+https://github.com/acme/web@refs/heads/main}}
    - name: another builder
      params: {builders: ["https://ci.example.com"]}
      expect: {provenance: {message: built by https://github.com/acme/builder/v1}}
    - name: version 0.2
      images:
        - image: *image
          attestations:
            - signer: ci
              predicateType: https://slsa.dev/provenance/v0.2
              predicate:
                builder: {id: "https://github.com/acme/builder/v1"}
                invocation: {configSource: {uri: "git+https://github.com/acme/web@refs/heads/main"}}
      expect: pass
    - name: a branch whose name ends like main
      set: {spec.volumes: [{name: model, image: {reference: *image}}]}
      images:
        - image: *image
          attestations:
            - signer: ci
              predicateType: https://slsa.dev/provenance/v0.2
              predicate:
                builder: {id: "https://github.com/acme/builder/v1"}
                invocation: {configSource: {uri: "git+https://github.com/acme/web@refs/heads/x@refs/heads/main"}}
      expect: {provenance: fail, volume-provenance: fail}
    - name: a signature is no provenance
      images: [{image: *image, signedBy: [ci]}]
      expect: {provenance: {message: found its signature and no attestation}}
    - name: no signer is named
      params: {signers: []}
      expect: {provenance: {message: the policy has no signers}}
    - name: a tag
      set: {spec.containers.0.image: "ghcr.io/acme/web:1"}
      expect: {provenance: {message: a tag is never taken as verified}}
    - name: an image that no signer is for
      set: {spec.containers.0.image: nginx}
      expect: {provenance: {message: no signer of the policy is for this image}}
    - name: an exempt image
      params: {exemptImages: [docker.io/library/*]}
      set: {spec.containers.0.image: nginx}
      expect: pass
    - name: the registry is down
      images: [{image: *image, unreachable: true}]
      expect: {provenance: {result: error, message: could not reach}}
    - name: an image volume
      set: {spec.volumes: [{name: model, image: {reference: "ghcr.io/acme/model:1"}}]}
      expect: {provenance: pass, volume-provenance: fail}
