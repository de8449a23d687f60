apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-host-ports
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.29
          ports: [{containerPort: 8080}]
  cases:
    - name: a container port
      expect: pass
    - name: host port 0 means none
      set: {spec.containers.0.ports.0.hostPort: 0}
      expect: pass
    - name: a host port
      set: {spec.containers.0.ports.0.hostPort: 80}
      expect: {host-port: {message: uses port 80}}
      overwrite: true
      fixed: {spec.containers.0.ports.0.hostPort: null}
    - name: the host's network makes every port a host port
      set: {spec.hostNetwork: true}
      expect: {host-port: {message: uses port 8080}}
    - name: so it does in a template
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, namespace: shop}
        spec:
          template:
            spec:
              hostNetwork: true
              containers: [{name: app, image: "nginx:1.29", ports: [{containerPort: 8080}]}]
      expect: {host-port: {message: uses port 8080, field: "spec.template.spec.containers[0].ports[0].hostPort"}}
    - name: an allowed port
      params: {hostPorts: [80]}
      set: {spec.containers.0.ports.0.hostPort: 80}
      expect: pass
