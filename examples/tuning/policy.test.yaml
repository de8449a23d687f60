apiVersion: admit.dev/v1
kind: Test
metadata:
  name: tuning
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers: [{name: web, image: "registry.example.com/shop/web:1.4.2"}]
  cases:
    - name: an ordinary pod
      expect: pass
    - name: production only warns about the restricted standard
      namespaceLabels: {environment: production}
      expect: {restricted-soon: {action: Warn}}
    - name: Docker Hub is not allowed
      set: {spec.containers.0.image: "nginx:1.29"}
      expect: {our-registry: {message: docker.io}}
    - name: the metrics port is allowed on the node
      set: {spec.containers.0.ports: [{containerPort: 9100, hostPort: 9100}]}
      expect: pass
    - name: the node's network is not
      set: {spec.hostNetwork: true}
      expect: {baseline/no-host-namespaces: {action: Deny}}
    - name: node agents are left out of the baseline
      set: {metadata.namespace: node-agents, spec.hostNetwork: true}
      expect: {baseline: unmatched, our-registry: pass}
