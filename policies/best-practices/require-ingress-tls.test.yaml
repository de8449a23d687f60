apiVersion: admit.dev/v1
kind: Test
metadata:
  name: require-ingress-tls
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
    - name: listed
      expect: pass
    - name: no tls
      set: {spec.tls: null}
      expect: {host-tls: {message: host shop.example.com, field: "spec.rules[0].host"}}
    - name: a second host that is not listed
      set: {spec.rules.1.host: api.example.com}
      expect: {host-tls: {message: api.example.com, count: 1}}
    - name: a wildcard covers one label
      set: {spec.tls.0.hosts: ["*.example.com"]}
      expect: pass
    - name: a wildcard does not cover two
      set: {spec.tls.0.hosts: ["*.example.com"], spec.rules.0.host: eu.shop.example.com}
      expect: fail
    - name: a wildcard does not cover its own domain
      set: {spec.tls.0.hosts: ["*.example.com"], spec.rules.0.host: example.com}
      expect: fail
    - name: one name does not cover a wildcard rule
      set: {spec.rules.0.host: "*.example.com"}
      expect: fail
    - name: an entry with no hosts
      set: {spec.tls.0.hosts: null}
      expect: pass
    - name: an ACME challenge
      set: {spec.tls: null, spec.rules.0.http.paths.0.path: /.well-known/acme-challenge/abc}
      expect: pass
    - name: a host that may do without
      params: {plainHosts: ["*.example.com"]}
      set: {spec.tls: null}
      expect: pass
    - name: a rule for any host
      set: {spec.tls: null, spec.rules.0.host: null}
      expect: {default-tls: fail}
    - name: a default backend
      set: {spec.tls: null, spec.rules: null, spec.defaultBackend.service: {name: web, port: {number: 80}}}
      expect: {default-tls: fail}
    - name: a default backend with tls
      set: {spec.defaultBackend.service: {name: web, port: {number: 80}}}
      expect: {default-tls: pass}
