apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: immutable-owner
spec:
  description: Once a namespace has an owner, only the platform team can change or remove the label.
  severity: medium
  match:
    # A write to status or finalize can change labels too.
    kinds: [Namespace/*]
    operations: [UPDATE]
  exclude:
    groups: [platform]
  rules:
    - name: owner-unchanged
      when: oldObject.metadata.labels.owner
      assert: object.metadata.labels.owner == oldObject.metadata.labels.owner
      message: namespace "{{ object.metadata.name }}" belongs to {{ oldObject.metadata.labels.owner }}
      fix: keep the label owner, or ask the platform team to change it
