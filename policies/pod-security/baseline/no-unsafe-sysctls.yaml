apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-unsafe-sysctls
spec:
  description: A pod sets only the sysctls that cannot affect the node or other pods.
  severity: high
  category: Pod Security (baseline)
  match:
    kinds: [Workload]
  params:
    # The sysctls that a pod may set.
    sysctls:
      - kernel.shm_rmid_forced
      - net.ipv4.ip_local_port_range
      - net.ipv4.ip_local_reserved_ports
      - net.ipv4.ip_unprivileged_port_start
      - net.ipv4.ping_group_range
      - net.ipv4.tcp_fin_timeout
      - net.ipv4.tcp_keepalive_intvl
      - net.ipv4.tcp_keepalive_probes
      - net.ipv4.tcp_keepalive_time
      - net.ipv4.tcp_rmem
      - net.ipv4.tcp_syncookies
      - net.ipv4.tcp_wmem
  rules:
    - name: sysctl
      forEach: sysctl in pod.spec.securityContext.sysctls
      assert: contains(params.sysctls, sysctl.name)
      message: sysctl {{ sysctl.name }} is not among the safe ones
      fix: remove it from securityContext.sysctls
