apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-cluster-admin-binding
spec:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: admins}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects: [{kind: User, name: dana}]
  cases:
    - name: another role
      set: {roleRef.name: view}
      expect: pass
    - name: a user
      expect: {admin-binding: {message: User "dana" is granted cluster-admin, field: "subjects[0].name"}}
    - name: within one namespace
      set: {kind: RoleBinding}
      expect: fail
    - name: a Role that has the same name
      set: {kind: RoleBinding, roleRef.kind: Role}
      expect: pass
    - name: the group that Kubernetes binds
      set: {subjects.0: {kind: Group, name: "system:masters"}}
      expect: pass
    - name: a user named like that group
      set: {subjects.0.name: "system:masters"}
      expect: fail
    - name: a listed user
      params: {adminUsers: [dana]}
      expect: pass
    - name: a listed ServiceAccount
      params: {adminUsers: ["system:serviceaccount:flux:deployer"]}
      set: {subjects.0: {kind: ServiceAccount, namespace: flux, name: deployer}}
      expect: pass
    - name: its namesake in another namespace
      params: {adminUsers: ["system:serviceaccount:flux:deployer"]}
      set: {subjects.0: {kind: ServiceAccount, namespace: shop, name: deployer}}
      expect: fail
    - name: a new subject in an old binding
      operation: UPDATE
      set: {subjects.1: {kind: User, name: eve}}
      expect: {admin-binding: {message: User "eve", action: Deny}}
