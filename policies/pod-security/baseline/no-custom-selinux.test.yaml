apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-custom-selinux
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
    - name: a container type and a level
      set: {spec.containers.0.securityContext.seLinuxOptions: {type: container_t, level: "s0:c1"}}
      expect: pass
    - name: another type on the pod
      set: {spec.securityContext.seLinuxOptions.type: spc_t}
      expect: {pod-selinux: {field: spec.securityContext.seLinuxOptions.type}}
      overwrite: true
      fixed: {spec.securityContext.seLinuxOptions.type: null}
    - name: a user and a role
      set: {spec.containers.0.securityContext.seLinuxOptions: {user: system_u, role: system_r}}
      expect: {selinux: {message: the SELinux role system_r, count: 2}}
      overwrite: true
      fixed: {spec.containers.0.securityContext.seLinuxOptions.user: null, spec.containers.0.securityContext.seLinuxOptions.role: null}
    - name: a type's name as the user
      set: {spec.containers.0.securityContext.seLinuxOptions.user: container_t}
      expect: fail
    - name: an allowed type
      params: {selinuxTypes: [spc_t]}
      set: {spec.securityContext.seLinuxOptions.type: spc_t}
      expect: pass
    - name: a type that is allowed from v1.31
      params: {version: v1.31}
      set: {spec.securityContext.seLinuxOptions.type: container_engine_t}
      expect: pass
    - name: the same in v1.30
      params: {version: v1.30}
      set: {spec.securityContext.seLinuxOptions.type: container_engine_t}
      expect: fail
