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
      overwrite: true
      fixed: {spec.securityContext.sysctls.0: null}
    - name: an allowed one
      params: {sysctls: [kernel.msgmax]}
      set: {spec.securityContext.sysctls.0.name: kernel.msgmax}
      expect: pass
    - name: safe from v1.37
      set: {spec.securityContext.sysctls.0.name: net.ipv4.tcp_notsent_lowat}
      expect: pass
    - name: the other that is safe from v1.37
      params: {version: v1.37}
      set: {spec.securityContext.sysctls.0.name: net.ipv4.tcp_slow_start_after_idle}
      expect: pass
    - name: not yet safe in v1.36
      params: {version: v1.36}
      set: {spec.securityContext.sysctls.0.name: net.ipv4.tcp_notsent_lowat}
      expect: fail
    - name: safe in a version that YAML reads as 1.3
      params: {version: 1.30}
      set: {spec.securityContext.sysctls.0.name: net.ipv4.tcp_keepalive_time}
      expect: pass
    - name: not yet safe in v1.31
      params: {version: v1.31}
      set: {spec.securityContext.sysctls.0.name: net.ipv4.tcp_rmem}
      expect: fail
