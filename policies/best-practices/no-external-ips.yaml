apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-external-ips
spec:
  description: No Service has externalIPs, with which it can take over the cluster's traffic to any address.
  severity: high
  category: Best practices
  match:
    kinds: [Service]
  params:
    # The ranges that externalIPs may lie in, such as 192.0.2.0/24.
    externalCIDRs: []
  rules:
    - name: external-ip
      forEach: address in object.spec.externalIPs
      assert: cidr_contains(params.externalCIDRs, address)
      message: Service "{{ object.metadata.name }}" claims the address {{ address }}
      fix: remove it from externalIPs, and use a LoadBalancer or an Ingress
      remedy:
        - remove: address
          caution: traffic to a removed external IP no longer reaches the Service
