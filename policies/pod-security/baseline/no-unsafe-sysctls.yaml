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
    # The release whose standard applies: latest, or one from v1.25 on, such as v1.34.
    version: latest
    # A list of the sysctls that a pod may set, in place of the standard's.
    sysctls: null
  variables:
    - name: standard
      expression: >-
        concat(
          ['kernel.shm_rmid_forced', 'net.ipv4.ip_local_port_range', 'net.ipv4.ip_unprivileged_port_start',
           'net.ipv4.ping_group_range', 'net.ipv4.tcp_syncookies'],
          if(release_at_least(params.version, 'v1.27'), ['net.ipv4.ip_local_reserved_ports'], `[]`),
          if(release_at_least(params.version, 'v1.29'),
             ['net.ipv4.tcp_fin_timeout', 'net.ipv4.tcp_keepalive_intvl', 'net.ipv4.tcp_keepalive_probes',
              'net.ipv4.tcp_keepalive_time'], `[]`),
          if(release_at_least(params.version, 'v1.32'), ['net.ipv4.tcp_rmem', 'net.ipv4.tcp_wmem'], `[]`),
          if(release_at_least(params.version, 'v1.37'),
             ['net.ipv4.tcp_notsent_lowat', 'net.ipv4.tcp_slow_start_after_idle'], `[]`))
    - name: allowed
      expression: unique(not_null(params.sysctls, standard))
  rules:
    - name: sysctl
      forEach: sysctl in pod.spec.securityContext.sysctls
      assert: contains(allowed, sysctl.name)
      message: sysctl {{ sysctl.name }} is not among the safe ones
      fix: remove it from securityContext.sysctls
      remedy:
        - remove: sysctl
          caution: a removed sysctl goes back to its default
