apiVersion: admit.dev/v1
kind: Test
metadata:
  name: unique-service-selectors
spec:
  object: {apiVersion: v1, kind: Service, metadata: {name: new, namespace: shop}, spec: {selector: {app: web}, ports: [{port: 80}]}}
  cluster:
    - {apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {selector: {app: web}, ports: [{port: 80}]}}
    - {apiVersion: v1, kind: Service, metadata: {name: db, namespace: shop}, spec: {selector: {app: db}, clusterIP: None, ports: [{port: 80}]}}
    - {apiVersion: v1, kind: Service, metadata: {name: external, namespace: shop}, spec: {ports: [{port: 80}]}}
  cases:
    - name: the same selector
      expect: {unique-selector: {message: Service "web", field: spec.selector}}
    - name: a narrower one
      set: {spec.selector.track: canary}
      expect: pass
    - name: another namespace
      set: {metadata.namespace: other}
      expect: pass
    - name: the Service itself
      set: {metadata.name: web}
      expect: pass
    - name: no selector
      set: {spec.selector: null}
      expect: skip
    - name: a headless one
      set: {spec.clusterIP: None}
      expect: skip
    - name: beside a headless one
      set: {spec.selector.app: db}
      expect: pass
    - name: with headless ones counted
      params: {exemptHeadless: false}
      set: {spec.selector.app: db}
      expect: fail
    - name: an old twin stays editable
      operation: UPDATE
      set: {spec.ports.0.port: 81}
      expect: {unique-selector: {action: Warn}}
    - name: changed into a twin
      setOld: {spec.selector.app: new}
      expect: {unique-selector: {action: Deny}}
