apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: unique-ingress-hosts
spec:
  description: >-
    A host is served from one namespace only, so that no team takes another's requests.
    Two Ingresses that are created at the same moment can both pass; an audit finds them.
  severity: high
  category: Platform
  match:
    kinds: [Ingress]
  params:
    # Whether Ingresses of one namespace may share a host, as canaries and cert-manager's challenges do.
    shareInNamespace: true
    # Globs on the hosts that any Ingress may serve.
    sharedHosts: []
  data:
    - {name: ingresses, kind: Ingress}
  rules:
    - name: unique-host
      forEach: route in object.spec.rules
      when: route.host && !glob_match(params.sharedHosts, route.host)
      assert: >-
        !(ingresses[?spec.rules[?host == root().route.host]]
          | [?metadata.namespace != root().request.namespace
              || (!(root().params.shareInNamespace) && metadata.name != root().request.name)])
      field: route.host
      message: host {{ route.host }} is already served by another Ingress
      fix: choose another host
