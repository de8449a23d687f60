apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: workload-permits-drains
spec:
  description: >-
    A Deployment or StatefulSet has more replicas than its PodDisruptionBudget keeps, and no second budget.
    Kubernetes evicts no pod that two budgets select. Writes through scale, such as an autoscaler's, are left alone.
  severity: high
  category: Platform
  match:
    kinds: [Deployment, StatefulSet]
  data:
    - {name: allBudgets, kind: PodDisruptionBudget}
    - {name: deployments, kind: Deployment}
    - {name: statefulSets, kind: StatefulSet}
  variables:
    - name: budgets
      expression: >-
        allBudgets[?metadata.namespace == root().request.namespace]
        | [?selector_match(spec.selector, root().object.spec.template.metadata.labels)]
    - name: others
      expression: >-
        concat(deployments[?metadata.namespace == root().request.namespace],
               statefulSets[?metadata.namespace == root().request.namespace])
        | [?metadata.name != root().request.name || kind != root().object.kind]
    - name: replicas
      expression: >-
        add(object.spec.replicas,
            sum(others[?selector_match(root().budgets[0].spec.selector, spec.template.metadata.labels)].spec.replicas))
  when: request.requestSubResource != 'scale' && object.spec.replicas > `0`
  rules:
    - name: one-budget
      assert: length(budgets) < `2`
      field: object.spec.template.metadata.labels
      message: the budgets {{ budgets[*].metadata.name }} all select these pods, so none can be evicted
      fix: change the labels or the selectors, so that one PodDisruptionBudget selects the pods
    - name: spare-replica
      when: length(budgets) == `1` && budgets[0].spec.minAvailable != `null`
      assert: int_or_percent(budgets[0].spec.minAvailable, replicas) < replicas
      field: object.spec.replicas
      message: >-
        PodDisruptionBudget "{{ budgets[0].metadata.name }}" has minAvailable {{ budgets[0].spec.minAvailable }}
        and the replicas are {{ replicas }}, so no pod can be evicted
      fix: raise replicas, or give the budget a maxUnavailable of 1 in place of minAvailable
