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
    - name: ingresses
      kind: Ingress
  variables:
    - name: takenHosts
      expression: ingresses[?metadata.namespace != root().request.namespace].spec.rules[].host
  rules:
    - name: unique-host
      forEach: route in object.spec.rules
      assert: "!contains(takenHosts, route.host)"
      message: host {{ route.host }} is already served from another namespace
      fix: choose another host
