apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: one-namespace-per-host
spec:
  description: >-
    A host is served from one namespace only.
    The Ingresses come from a watch, so two that are created at the same moment can both pass; an audit finds them.
  severity: high
  match:
    kinds: [Ingress]
  data:
    - name: ingressesByHost
      kind: Ingress
      indexBy: spec.rules[].host
  rules:
    - name: unique-host
      forEach: route in object.spec.rules
      assert: "!(lookup(ingressesByHost, route.host)[?metadata.namespace != root().request.namespace])"
      field: route.host
      message: host {{ route.host }} is already served from another namespace
      fix: choose another host
