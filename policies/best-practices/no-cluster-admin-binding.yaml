apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-cluster-admin-binding
spec:
  description: No RoleBinding or ClusterRoleBinding grants cluster-admin, other than to listed subjects.
  severity: critical
  category: Best practices
  match:
    kinds: [RoleBinding, ClusterRoleBinding]
  params:
    # The ClusterRoles that may not be granted.
    adminRoles: [cluster-admin]
    # The groups that may have them. Kubernetes and kubeadm bind these two.
    adminGroups: [system:masters, kubeadm:cluster-admins]
    # The users that may have them. A ServiceAccount is system:serviceaccount:NAMESPACE:NAME.
    adminUsers: []
  rules:
    - name: admin-binding
      forEach: subject in object.subjects
      assert: >-
        object.roleRef.kind != 'ClusterRole' || !contains(params.adminRoles, object.roleRef.name)
        || (subject.kind == 'Group' && contains(params.adminGroups, subject.name))
        || (subject.kind == 'User' && contains(params.adminUsers, subject.name))
        || (subject.kind == 'ServiceAccount' && contains(params.adminUsers,
        join(':', ['system:serviceaccount', subject.namespace || request.namespace || '', subject.name])))
      field: subject.name
      message: '{{ subject.kind }} "{{ subject.name }}" is granted {{ object.roleRef.name }}'
      fix: bind a role with only the rights that it needs
