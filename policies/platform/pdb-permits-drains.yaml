apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: pdb-permits-drains
spec:
  description: >-
    A PodDisruptionBudget lets at least one pod be evicted, so that a node can be drained.
    minAvailable is compared with the replicas of the Deployments and StatefulSets that it selects, so raise those first.
  severity: high
  category: Platform
  match:
    kinds: [PodDisruptionBudget]
  data:
    - {name: deployments, kind: Deployment}
    - {name: statefulSets, kind: StatefulSet}
  variables:
    - name: workloads
      expression: >-
        concat(deployments[?metadata.namespace == root().request.namespace],
               statefulSets[?metadata.namespace == root().request.namespace])
    - name: replicas
      expression: >-
        sum(workloads[?selector_match(root().object.spec.selector, spec.template.metadata.labels)].spec.replicas)
  rules:
    - name: max-unavailable
      assert: int_or_percent(object.spec.maxUnavailable, `100`) != `0`
      message: maxUnavailable is {{ object.spec.maxUnavailable }}, so no pod can be evicted
      fix: set maxUnavailable to 1 or more
      remedy:
        - set: object.spec.maxUnavailable
          value: 1
          caution: with maxUnavailable at 1, a drain stops a workload that has one replica
    - name: min-available
      assert: object.spec.minAvailable != '100%'
      message: minAvailable is 100%, so no pod can be evicted
      fix: lower minAvailable, or set maxUnavailable to 1 in its place
    - name: spare-replica
      when: object.spec.minAvailable != `null` && object.spec.minAvailable != '100%'
      assert: int_or_percent(object.spec.minAvailable, replicas) < replicas || replicas == `0`
      field: object.spec.minAvailable
      message: minAvailable is {{ object.spec.minAvailable }} and the replicas are {{ replicas }}, so no pod can be evicted
      fix: raise the replicas first, lower minAvailable, or set maxUnavailable to 1 in its place
