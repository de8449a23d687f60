apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-external-ips
spec:
  object:
    apiVersion: v1
    kind: Service
    metadata: {name: web, namespace: shop}
    spec: {ports: [{port: 80}]}
  cases:
    - name: none
      expect: pass
    - name: an address
      set: {spec.externalIPs: [192.0.2.1]}
      expect: {external-ip: {message: the address 192.0.2.1}}
      overwrite: true
      fixed: {spec.externalIPs.0: null}
    - name: in an allowed range
      params: {externalCIDRs: [192.0.2.0/24]}
      set: {spec.externalIPs: [192.0.2.1]}
      expect: pass
    - name: one in the range and two outside
      params: {externalCIDRs: [192.0.2.0/24]}
      set: {spec.externalIPs: [192.0.2.1, 192.0.20.1, "2001:db8::1"]}
      expect: {external-ip: {count: 2}}
    - name: a second address beside an old one
      setOld: {spec.externalIPs: [192.0.2.1]}
      set: {spec.externalIPs: [192.0.2.1, 192.0.2.2]}
      expect: {external-ip: {message: 192.0.2.2, action: Deny}}
