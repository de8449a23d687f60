apiVersion: admit.dev/v1
kind: Test
metadata:
  name: argo-rollout
spec:
  object: manifests.yaml
  cases:
    - name: a Rollout's template is checked
      expect:
        image-digest: {field: "spec.template.spec.containers[0].image"}
    - name: with a digest
      set:
        spec.template.spec.containers.0.image: registry.example.com/shop/web@sha256:4c0fdaa8b6341bfdeca5f18f7837462c80cff90527ee35ef185571e1c327beac
      expect: pass
    - name: another group's Rollout is not
      set: {apiVersion: rollouts.kruise.io/v1beta1}
      expect: unmatched
