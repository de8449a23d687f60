apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: allowed-tolerations
spec:
  description: >-
    A pod tolerates only allowed taints, and never all of them.
    The tolerations that Kubernetes adds to pods are always allowed, and kube-system is left out.
  severity: high
  category: Platform
  match:
    kinds: [Workload]
  exclude:
    namespaces: [kube-system]
  params:
    # Globs on the keys of the taints that a pod may tolerate.
    allowedTaints: ["*"]
    # Globs on the keys that it may not tolerate, even if they are among the allowed ones.
    reservedTaints: [node-role.kubernetes.io/control-plane, node-role.kubernetes.io/master]
  variables:
    - name: addedByKubernetes
      expression: >-
        ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable', 'node.kubernetes.io/unschedulable',
         'node.kubernetes.io/disk-pressure', 'node.kubernetes.io/memory-pressure', 'node.kubernetes.io/pid-pressure',
         'node.kubernetes.io/network-unavailable']
  rules:
    - name: every-taint
      forEach: toleration in pod.spec.tolerations
      assert: toleration.key
      message: a toleration with no key tolerates every taint
      fix: set its key to the taint that the pod needs to tolerate
    - name: taint
      forEach: toleration in pod.spec.tolerations
      when: toleration.key
      assert: >-
        contains(addedByKubernetes, toleration.key)
        || (glob_match(params.allowedTaints, toleration.key) && !glob_match(params.reservedTaints, toleration.key))
      message: the taint {{ toleration.key }} may not be tolerated
      fix: remove the toleration
      remedy:
        - remove: toleration
          caution: without its toleration, a pod no longer runs on the tainted nodes
