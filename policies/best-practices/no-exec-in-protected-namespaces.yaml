apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-exec-in-protected-namespaces
spec:
  description: >-
    Nobody runs kubectl exec, attach, cp or debug on a pod in a protected namespace: one that is listed,
    or labelled admit.dev/no-exec=true. The Helm chart keeps kube-system from the webhook unless you take it out of
    webhook.excludeNamespaces.
  severity: high
  category: Best practices
  match:
    kinds: [Pod/exec, Pod/attach, Pod/ephemeralcontainers]
  existingViolations: Deny
  params:
    # Globs on the protected namespaces.
    protectedNamespaces: [kube-system]
    # A namespace is protected too if this label of it is "true".
    noExecLabel: admit.dev/no-exec
    # The groups whose members may enter all the same.
    execGroups: []
  rules:
    - name: exec
      assert: >-
        (!glob_match(params.protectedNamespaces, request.namespace)
        && lookup(namespaceObject.metadata.labels, params.noExecLabel) != 'true')
        || (params.execGroups && intersection(params.execGroups, request.userInfo.groups))
      message: pod "{{ request.name }}" is in the protected namespace {{ request.namespace }}
      fix: use kubectl logs, or run a copy of the pod in another namespace
