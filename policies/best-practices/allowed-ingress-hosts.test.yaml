apiVersion: admit.dev/v1
kind: Test
metadata:
  name: allowed-ingress-hosts
spec:
  object:
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: web, namespace: shop}
    spec:
      tls: [{hosts: [shop.example.com], secretName: web}]
      rules:
        - host: shop.example.com
          http:
            paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]
  cases:
    - name: any full name, by default
      expect: pass
    - name: in your domain
      params: {hosts: ["*.example.com"]}
      expect: pass
    - name: a host that starts like your domain
      params: {hosts: ["*.example.com"]}
      set: {spec.rules.0.host: shop.example.com.other.example}
      expect: {host: {message: other.example is not allowed}}
    - name: a host that ends like your domain
      params: {hosts: ["*.example.com"]}
      set: {spec.rules.0.host: shopexample.com}
      expect: {host: fail}
    - name: a wildcard, even in your domain
      params: {hosts: ["*.example.com"]}
      set: {spec.rules.0.host: "*.example.com"}
      expect: {wildcard-host: {message: "the requests for *.example.com"}}
    - name: an allowed wildcard
      params: {wildcardHosts: ["*.shop.example.com"]}
      set: {spec.rules.0.host: "*.shop.example.com"}
      expect: pass
    - name: no host
      set: {spec.rules.0.host: null}
      expect: {wildcard-host: {message: every host}}
    - name: only a default backend
      set: {spec.rules: null, spec.defaultBackend.service: {name: web, port: {number: 80}}}
      expect: {default-backend: fail}
    - name: a default backend for its own hosts
      set: {spec.defaultBackend.service: {name: web, port: {number: 80}}}
      expect: pass
