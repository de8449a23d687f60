apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: require-ingress-tls
spec:
  description: >-
    Every host of an Ingress is listed under tls, by name or by a wildcard, which covers one label.
    A tls entry with no hosts covers them all. Rules that only answer ACME challenges are exempt.
  severity: high
  category: Best practices
  match:
    kinds: [Ingress]
  params:
    # Globs on the hosts that may do without TLS.
    plainHosts: []
  variables:
    - name: secured
      expression: object.spec.tls[].hosts[] || `[]`
    - name: catchAll
      expression: length(object.spec.tls[?!hosts] || `[]`) > `0`
  rules:
    - name: host-tls
      forEach: route in object.spec.rules
      when: >-
        route.host && !glob_match(params.plainHosts, route.host)
        && (!(route.http.paths) || route.http.paths[?!starts_with(path || '', '/.well-known/acme-challenge/')])
      assert: catchAll || contains(secured, route.host) || contains(secured, regex_replace_all('^[^.]+', route.host, '*'))
      field: route.host
      message: host {{ route.host }} is served without TLS
      fix: list it in the hosts of an entry of spec.tls
    - name: default-tls
      when: object.spec.defaultBackend || object.spec.rules[?!host]
      assert: length(object.spec.tls || `[]`) > `0`
      message: Ingress "{{ object.metadata.name }}" answers for any host without TLS
      fix: add an entry to spec.tls
