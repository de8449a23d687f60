apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-probe-hosts
spec:
  description: Probes and lifecycle hooks name no host, which would make the kubelet send requests there. From v1.34.
  severity: high
  category: Pod Security (baseline)
  match:
    kinds: [Workload]
  params:
    # The release whose standard applies: latest, or one from v1.25 on, such as v1.34.
    version: latest
  when: release_at_least(params.version, 'v1.34')
  rules:
    - name: probe-host
      forEach: container in containers
      assert: >-
        !(container.livenessProbe.httpGet.host) && !(container.livenessProbe.tcpSocket.host)
        && !(container.readinessProbe.httpGet.host) && !(container.readinessProbe.tcpSocket.host)
        && !(container.startupProbe.httpGet.host) && !(container.startupProbe.tcpSocket.host)
        && !(container.lifecycle.postStart.httpGet.host) && !(container.lifecycle.postStart.tcpSocket.host)
        && !(container.lifecycle.preStop.httpGet.host) && !(container.lifecycle.preStop.tcpSocket.host)
      message: a probe or lifecycle hook of container "{{ container.name }}" names a host
      fix: remove host, so that the request goes to the pod
      remedy:
        - remove: container.livenessProbe.httpGet.host
        - remove: container.livenessProbe.tcpSocket.host
        - remove: container.readinessProbe.httpGet.host
        - remove: container.readinessProbe.tcpSocket.host
        - remove: container.startupProbe.httpGet.host
        - remove: container.startupProbe.tcpSocket.host
        - remove: container.lifecycle.postStart.httpGet.host
        - remove: container.lifecycle.postStart.tcpSocket.host
        - remove: container.lifecycle.preStop.httpGet.host
        - remove: container.lifecycle.preStop.tcpSocket.host
