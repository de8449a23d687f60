apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-wildcard-rbac
spec:
  description: >-
    Roles and ClusterRoles name their verbs, resources and API groups, and do not aggregate every role.
    What Kubernetes itself writes is exempt: its built-in roles, and the rules that it copies into an aggregated role.
  severity: high
  category: Best practices
  match:
    kinds: [Role, ClusterRole]
  exclude:
    # The API server writes these as it starts, and does not start if it cannot.
    selector:
      matchLabels: {kubernetes.io/bootstrapping: rbac-defaults}
    users: [system:apiserver]
  params:
    # The lists of a rule that may hold no wildcard. nonResourceURLs can be added.
    exactLists: [apiGroups, resources, verbs]
    # The users that fill in aggregated roles.
    aggregators: [system:serviceaccount:kube-system:clusterrole-aggregation-controller, system:kube-controller-manager]
  rules:
    - name: wildcard
      when: object.aggregationRule == `null`
      forEach:
        - grant in object.rules
        - list in params.exactLists
      assert: length(lookup(grant, list)[?starts_with(@, '*')] || `[]`) == `0`
      field: lookup(grant, list)
      message: '{{ object.kind }} "{{ object.metadata.name }}" has a wildcard in {{ list }}'
      fix: list the {{ list }} that it needs
    - name: aggregated-wildcard
      when: object.aggregationRule != `null` && object.rules != oldObject.rules
      forEach:
        - grant in object.rules
        - list in params.exactLists
      assert: >-
        length(lookup(grant, list)[?starts_with(@, '*')] || `[]`) == `0`
        || (oldObject != `null` && contains(params.aggregators, request.userInfo.username))
      field: lookup(grant, list)
      message: ClusterRole "{{ object.metadata.name }}" has a wildcard in {{ list }}
      fix: leave out the rules of an aggregated role, which Kubernetes fills in
    - name: aggregation
      forEach: selector in object.aggregationRule.clusterRoleSelectors
      # It must ask for some label that cluster-admin, with its one label, does not have.
      assert: >-
        length(difference(
          concat(keys(selector.matchLabels || `{}`), selector.matchExpressions[?operator == 'In' || operator == 'Exists'].key),
          ['kubernetes.io/bootstrapping']
        )) > `0`
      field: selector
      message: ClusterRole "{{ object.metadata.name }}" can aggregate the rules of cluster-admin
      fix: select a label of your own, such as rbac.example.com/aggregate-to-monitoring
