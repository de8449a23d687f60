apiVersion: admit.dev/v1
kind: Test
metadata:
  name: unique-ingress-hosts
spec:
  object:
    {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: offers, namespace: marketing},
       spec: {rules: [{host: shop.example.com}]}}
  cluster:
    - {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web, namespace: shop},
       spec: {rules: [{host: www.example.com}, {host: shop.example.com}, {}]}}
  cases:
    - name: a host of another namespace
      expect: {unique-host: {message: shop.example.com, field: "spec.rules[0].host"}}
    - name: the same name in another namespace
      set: {metadata.name: web}
      expect: fail
    - name: a free host
      set: {spec.rules.0.host: offers.example.com}
      expect: pass
    - name: no host
      set: {spec.rules: [{}, {host: offers.example.com}]}
      expect: pass
    - name: a shared host
      params: {sharedHosts: [shop.*]}
      set: {spec.rules: [{host: shop.example.com}, {host: offers.example.com}]}
      expect: pass
    - name: in the same namespace
      set: {metadata.namespace: shop}
      expect: pass
    - name: where that is not allowed
      params: {shareInNamespace: false}
      set: {metadata.namespace: shop}
      expect: fail
    - name: the Ingress itself
      params: {shareInNamespace: false}
      set: {metadata.namespace: shop, metadata.name: web}
      expect: pass
    - name: an old clash leaves labels editable
      operation: UPDATE
      set: {metadata.labels.team: a}
      expect: {unique-host: {action: Warn}}
    - name: but excuses no other
      setOld: {spec.rules.0.host: www.example.com}
      expect: {unique-host: {action: Deny}}
