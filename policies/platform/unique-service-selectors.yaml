apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: unique-service-selectors
spec:
  description: >-
    No two Services in a namespace have the same selector, which is most often left over from a copy.
    Two that are created at the same moment can both pass; an audit finds them.
  severity: medium
  category: Platform
  match:
    kinds: [Service]
  params:
    # Whether a headless Service may share its selector, as a StatefulSet's usually does.
    exemptHeadless: true
  data:
    - {name: services, kind: Service}
  variables:
    - name: twins
      expression: >-
        services[?metadata.namespace == root().request.namespace && spec.selector == root().object.spec.selector]
        | [?metadata.name != root().request.name && !(root().params.exemptHeadless && spec.clusterIP == 'None')]
  rules:
    - name: unique-selector
      when: object.spec.selector && !(params.exemptHeadless && object.spec.clusterIP == 'None')
      assert: "!twins"
      field: object.spec.selector
      message: Service "{{ twins[0].metadata.name }}" has the same selector
      fix: change the selector, or add the ports to that Service
