apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-node-ports
spec:
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: web, namespace: shop}
    spec: {ports: [{port: 80}]}
  cases:
    - name: no type means ClusterIP
      expect: pass
    - name: a load balancer
      set: {spec.type: LoadBalancer}
      expect: pass
    - name: a node port
      set: {spec.type: NodePort}
      expect: {service-type: {message: Service "web" is of type NodePort}}
    - name: a change to a node port
      operation: UPDATE
      set: {spec.type: NodePort}
      expect: {service-type: {action: Deny}}
    - name: load balancers can be ruled out too
      params: {serviceTypes: [ClusterIP]}
      set: {spec.type: LoadBalancer}
      expect: fail
    - name: a custom kind of the same name
      set: {apiVersion: serving.knative.dev/v1, spec.type: NodePort}
      expect: unmatched
