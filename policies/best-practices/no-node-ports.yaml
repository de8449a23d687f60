apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-node-ports
spec:
  description: No Service is of type NodePort, which opens a port on every node.
  severity: medium
  category: Best practices
  match:
    kinds: [Service]
  params:
    # The types that a Service may have.
    serviceTypes: [ClusterIP, ExternalName, LoadBalancer]
  rules:
    - name: service-type
      assert: contains(params.serviceTypes, object.spec.type || 'ClusterIP')
      message: Service "{{ object.metadata.name }}" is of type {{ object.spec.type }}
      fix: use one of the types {{ params.serviceTypes }}
