apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-probe-hosts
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
    - name: a probe of the pod itself
      set: {spec.containers.0.livenessProbe.httpGet.port: 80}
      expect: pass
    - name: livenessProbe with httpGet
      set: {spec.containers.0.livenessProbe.httpGet: {host: example.com, port: 80}}
      expect: {probe-host: {field: "spec.containers[0].livenessProbe.httpGet.host"}}
      overwrite: true
      fixed: {spec.containers.0.livenessProbe.httpGet.host: null}
    - name: livenessProbe with tcpSocket
      set: {spec.containers.0.livenessProbe.tcpSocket: {host: example.com, port: 80}}
      expect: {probe-host: {field: "spec.containers[0].livenessProbe.tcpSocket.host"}}
    - name: readinessProbe with httpGet
      set: {spec.containers.0.readinessProbe.httpGet: {host: example.com, port: 80}}
      expect: {probe-host: {field: "spec.containers[0].readinessProbe.httpGet.host"}}
    - name: readinessProbe with tcpSocket
      set: {spec.containers.0.readinessProbe.tcpSocket: {host: example.com, port: 80}}
      expect: {probe-host: {field: "spec.containers[0].readinessProbe.tcpSocket.host"}}
    - name: startupProbe with httpGet
      set: {spec.containers.0.startupProbe.httpGet: {host: example.com, port: 80}}
      expect: {probe-host: {field: "spec.containers[0].startupProbe.httpGet.host"}}
    - name: startupProbe with tcpSocket
      set: {spec.containers.0.startupProbe.tcpSocket: {host: example.com, port: 80}}
      expect: {probe-host: {field: "spec.containers[0].startupProbe.tcpSocket.host"}}
    - name: lifecycle.postStart with httpGet
      set: {spec.containers.0.lifecycle.postStart.httpGet: {host: example.com, port: 80}}
      expect: {probe-host: {field: "spec.containers[0].lifecycle.postStart.httpGet.host"}}
    - name: lifecycle.postStart with tcpSocket
      set: {spec.containers.0.lifecycle.postStart.tcpSocket: {host: example.com, port: 80}}
      expect: {probe-host: {field: "spec.containers[0].lifecycle.postStart.tcpSocket.host"}}
    - name: lifecycle.preStop with httpGet
      set: {spec.containers.0.lifecycle.preStop.httpGet: {host: example.com, port: 80}}
      expect: {probe-host: {field: "spec.containers[0].lifecycle.preStop.httpGet.host"}}
    - name: lifecycle.preStop with tcpSocket
      set: {spec.containers.0.lifecycle.preStop.tcpSocket: {host: example.com, port: 80}}
      expect: {probe-host: {field: "spec.containers[0].lifecycle.preStop.tcpSocket.host"}}
    - name: before v1.34
      params: {version: v1.33}
      set: {spec.containers.0.livenessProbe.httpGet: {host: example.com, port: 80}}
      expect: skip
