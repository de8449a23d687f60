apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: allowed-ingress-hosts
spec:
  description: >-
    An Ingress names each host that it serves, and those are allowed ones.
    A wildcard, a rule with no host or a lone default backend would take requests that are meant for others.
  severity: high
  category: Best practices
  match:
    kinds: [Ingress]
  params:
    # Globs on the allowed hosts, such as *.apps.example.com. Here * also spans dots.
    hosts: ["*"]
    # The wildcard hosts that an Ingress may serve, exactly as it writes them.
    wildcardHosts: []
  rules:
    - name: host
      forEach: route in object.spec.rules
      when: route.host && !starts_with(route.host, '*')
      assert: glob_match(params.hosts, route.host)
      message: host {{ route.host }} is not allowed
      fix: use a host that fits {{ params.hosts }}
    - name: wildcard-host
      forEach: route in object.spec.rules
      assert: route.host && (!starts_with(route.host, '*') || contains(params.wildcardHosts, route.host))
      message: a rule takes the requests for {{ route.host || 'every host' }}
      fix: set host to one full name
    - name: default-backend
      assert: object.spec.defaultBackend == `null` || length(object.spec.rules || `[]`) > `0`
      message: Ingress "{{ object.metadata.name }}" takes the requests that no other Ingress does
      fix: move the backend into a rule with a host
