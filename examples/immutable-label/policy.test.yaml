apiVersion: admit.dev/v1
kind: Test
metadata:
  name: immutable-owner
spec:
  object: old.yaml
  operation: UPDATE
  user: dana
  cases:
    - name: another label changes
      set: {metadata.labels.tier: gold}
      expect: pass
    - name: the owner changes
      set: {metadata.labels.owner: marketing}
      expect: {owner-unchanged: {message: belongs to checkout, action: Deny}}
    - name: the owner is removed
      set: {metadata.labels.owner: null}
      expect: fail
    - name: the owner changes through status
      subresource: status
      set: {metadata.labels.owner: marketing}
      expect: fail
    - name: the first owner is set
      setOld: {metadata.labels.owner: null}
      expect: skip
    - name: the platform team changes it
      groups: [platform]
      set: {metadata.labels.owner: marketing}
      expect: unmatched
