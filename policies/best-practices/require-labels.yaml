apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: require-labels
spec:
  description: Every pod has some labels, with values. For a controller, these are the labels of its pod template.
  severity: low
  category: Best practices
  match:
    kinds: [Workload]
  params:
    # The labels that a pod needs.
    labels: [app.kubernetes.io/name]
    # The values that the remedy fills in, by label.
    defaultLabels: {}
  rules:
    - name: label
      forEach: label in params.labels
      assert: (lookup(pod.metadata.labels, label) || '') != ''
      message: the pod has no label {{ label }}
      fix: set it in metadata.labels of the pod or the pod template
      remedy:
        - set: lookup(pod.metadata.labels, label)
          value: "{{ lookup(params.defaultLabels, label) }}"
