apiVersion: admit.dev/v1
kind: Test
metadata:
  name: one-namespace-per-host
spec:
  object: manifests.yaml
  cluster: [cluster.yaml]
  cases:
    - name: a host of another namespace
      expect: {unique-host: {message: shop.example.com}}
    - name: a free host
      set: {spec.rules.0.host: offers.example.com}
      expect: pass
    - name: a second Ingress in the namespace that has the host
      set: {metadata.namespace: shop, metadata.name: offers}
      expect: pass
    - name: the first Ingress of a cluster
      cluster: []
      expect: pass
