apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-exec-in-protected-namespaces
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.29
  cases:
    - name: exec in another namespace
      subresource: exec
      expect: pass
    - name: exec in a listed namespace
      subresource: exec
      set: {metadata.namespace: kube-system}
      expect: {exec: {message: pod "web" is in the protected namespace kube-system}}
    - name: attach
      subresource: attach
      set: {metadata.namespace: kube-system}
      expect: fail
    - name: exec in a labelled namespace
      subresource: exec
      namespaceLabels: {admit.dev/no-exec: "true"}
      expect: fail
    - name: kubectl debug
      namespaceLabels: {admit.dev/no-exec: "true"}
      subresource: ephemeralcontainers
      set: {spec.ephemeralContainers.0: {name: debug, image: "busybox:1.37"}}
      expect: {exec: {action: Deny}}
    - name: a member of a listed group
      subresource: exec
      params: {execGroups: [on-call]}
      groups: [on-call]
      set: {metadata.namespace: kube-system}
      expect: pass
    - name: a member of another group
      subresource: exec
      params: {execGroups: [on-call]}
      groups: [developers]
      set: {metadata.namespace: kube-system}
      expect: fail
    - name: creating a pod there
      set: {metadata.namespace: kube-system}
      expect: unmatched
