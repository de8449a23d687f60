apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-wildcard-rbac
spec:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: reader}
    rules: [{apiGroups: [""], resources: [pods, pods/log], verbs: [get, list]}]
  cases:
    - name: all named
      expect: pass
    - name: no rules
      set: {rules: null}
      expect: pass
    - name: every verb
      set: {rules.0.verbs: [get, "*"]}
      expect: {wildcard: {message: ClusterRole "reader" has a wildcard in verbs, field: "rules[0].verbs"}}
    - name: every group and resource, in a Role
      set: {kind: Role, rules.0.apiGroups: ["*"], rules.0.resources: ["*"]}
      expect: {wildcard: {count: 2}}
    - name: a subresource of everything
      set: {rules.0.resources: ["*/scale"]}
      expect: fail
    - name: URLs may have a wildcard
      set: {rules.0: {nonResourceURLs: ["*"], verbs: [get]}}
      expect: pass
    - name: an aggregated role
      set: {aggregationRule.clusterRoleSelectors.0.matchLabels.monitoring: "true"}
      expect: {aggregation: pass, aggregated-wildcard: pass}
    - name: an aggregated role written with a wildcard
      set: {aggregationRule.clusterRoleSelectors.0.matchLabels.monitoring: "true", rules.0.verbs: ["*"]}
      expect: {aggregated-wildcard: fail}
    - name: a person adds a wildcard to an aggregated role
      user: dana
      setOld: {aggregationRule.clusterRoleSelectors.0.matchLabels.monitoring: "true"}
      set: {aggregationRule.clusterRoleSelectors.0.matchLabels.monitoring: "true", rules.0.verbs: ["*"]}
      expect: {aggregated-wildcard: {action: Deny}}
    - name: Kubernetes copies a wildcard into an aggregated role
      user: system:serviceaccount:kube-system:clusterrole-aggregation-controller
      setOld: {aggregationRule.clusterRoleSelectors.0.matchLabels.monitoring: "true"}
      set: {aggregationRule.clusterRoleSelectors.0.matchLabels.monitoring: "true", rules.0.verbs: ["*"]}
      expect: pass
    - name: aggregating every role
      set: {aggregationRule.clusterRoleSelectors.0: {}}
      expect: {aggregation: {message: can aggregate the rules of cluster-admin}}
    - name: aggregating all that lack a label
      set: {aggregationRule.clusterRoleSelectors.0.matchExpressions: [{key: team, operator: DoesNotExist}]}
      expect: {aggregation: fail}
    - name: aggregating the built-in roles
      set: {aggregationRule.clusterRoleSelectors.0.matchLabels: {kubernetes.io/bootstrapping: rbac-defaults}}
      expect: {aggregation: fail}
    - name: the API server writes a built-in role
      user: system:apiserver
      set: {metadata.labels."kubernetes.io/bootstrapping": rbac-defaults, rules.0.verbs: ["*"]}
      expect: unmatched
    - name: a person borrows the label of built-in roles
      user: dana
      set: {metadata.labels."kubernetes.io/bootstrapping": rbac-defaults, rules.0.verbs: ["*"]}
      expect: fail
