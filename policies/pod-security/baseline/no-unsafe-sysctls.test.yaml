apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-unsafe-sysctls
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      securityContext: {sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]}
      containers:
        - name: app
          image: nginx:1.29
  cases:
    - name: a safe one
      expect: pass
    - name: an unsafe one
      set: {spec.securityContext.sysctls.0.name: kernel.msgmax}
      expect: {sysctl: {message: kernel.msgmax}}
    - name: an allowed one
      params: {sysctls: [kernel.msgmax]}
      set: {spec.securityContext.sysctls.0.name: kernel.msgmax}
      expect: pass
