apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-default-namespace
spec:
  description: Workloads, Services, Ingresses and claims stay out of the namespace default, which has no owner.
  severity: low
  category: Best practices
  match:
    kinds: [Workload, Service, Ingress, PersistentVolumeClaim]
  exclude:
    # The API server keeps its own Service there.
    kinds: [Service]
    namespaces: [default]
    names: [kubernetes]
  params:
    # Globs on the namespaces to stay out of.
    closedNamespaces: [default]
  rules:
    - name: namespace
      assert: "!glob_match(params.closedNamespaces, object.metadata.namespace || '')"
      message: '{{ object.kind }} "{{ object.metadata.name }}" is in the namespace {{ object.metadata.namespace }}'
      fix: set metadata.namespace, or pass --namespace
