apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-automounted-token
spec:
  description: >-
    A pod turns its API token off, or else asks for it by name: automountServiceAccountToken is true, and the
    ServiceAccount is not default. A setting on the ServiceAccount alone does not count.
  severity: medium
  category: Best practices
  match:
    kinds: [Workload]
  params:
    # Globs on the names of the ServiceAccounts whose token a pod may ask for.
    tokenAccounts: ["*"]
  variables:
    - name: account
      expression: pod.spec.serviceAccountName || 'default'
  rules:
    - name: token
      assert: >-
        pod.spec.automountServiceAccountToken == `false`
        || (pod.spec.automountServiceAccountToken == `true` && account != 'default' && glob_match(params.tokenAccounts, account))
      field: pod.spec.automountServiceAccountToken
      message: the pod does not turn off the API token of ServiceAccount "{{ account }}"
      fix: set automountServiceAccountToken to false or, if the pod calls the API, to true with a ServiceAccount of its own
      remedy:
        # A pod with a ServiceAccount of its own may well call the API.
        - set: pod.spec.automountServiceAccountToken
          value: false
          when: account == 'default'
          caution: a pod with no token cannot call the Kubernetes API
