apiVersion: admit.dev/v1
kind: Test
metadata:
  name: change-freeze
spec:
  object:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: app, image: "nginx:1.29"}]}
  user: dev@example.com
  cases:
    - name: no freeze by default
      expect: skip
    - name: a new workload
      params: {frozen: true}
      expect: {freeze: {message: changes are frozen}}
    - name: a change
      params: {frozen: true}
      operation: UPDATE
      set: {spec.template.spec.containers.0.image: "nginx:1.30"}
      expect: {freeze: {action: Deny}}
    - name: a deletion
      params: {frozen: true}
      operation: DELETE
      expect: fail
    - name: an update that only drops a finalizer
      params: {frozen: true}
      setOld: {metadata.finalizers: [example.com/hold]}
      expect: pass
    - name: scaling
      params: {frozen: true}
      subresource: scale
      set: {spec.replicas: 5}
      expect: unmatched
    - name: the deployment controller
      params: {frozen: true}
      user: system:serviceaccount:kube-system:deployment-controller
      expect: unmatched
    - name: an operator's own workload
      params: {frozen: true}
      user: system:serviceaccount:db:operator
      set:
        metadata.ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: db, uid: "1", controller: true}]
      expect: pass
    - name: a person's change to that
      params: {frozen: true}
      set:
        metadata.ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: db, uid: "1", controller: true}]
      expect: fail
    - name: an owner that the update itself adds
      params: {frozen: true}
      user: system:serviceaccount:ci:deployer
      operation: UPDATE
      set:
        spec.replicas: 4
        metadata.ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: db, uid: "1", controller: true}]
      expect: fail
    - name: an exempt user
      params: {frozen: true, exemptUsers: [dev@*]}
      expect: pass
    - name: an exempt group
      params: {frozen: true, exemptGroups: [on-call]}
      groups: [on-call]
      expect: pass
    - name: the ConfigMap that holds the policy
      params: {frozen: true}
      object: {apiVersion: v1, kind: ConfigMap, metadata: {name: policies, namespace: admit}}
      expect: unmatched
    - name: before a window
      params: {windows: [{start: "2030-12-20T18:00:00+01:00", end: "2031-01-02T08:00:00+01:00"}]}
      now: "2030-12-20T16:59:59Z"
      expect: pass
    - name: at its start
      params: {windows: [{start: "2030-12-20T18:00:00+01:00", end: "2031-01-02T08:00:00+01:00"}]}
      now: "2030-12-20T17:00:00Z"
      expect: fail
    - name: at its end
      params: {windows: [{start: "2030-12-20T18:00:00+01:00", end: "2031-01-02T08:00:00+01:00"}]}
      now: "2031-01-02T07:00:00Z"
      expect: pass
    - name: Friday at 16:00 in summer
      params: {weekly: [{days: [Friday], fromHour: 16}, {days: [Saturday]}], timeZone: Europe/Berlin}
      now: "2030-07-05T14:00:00Z"
      expect: fail
    - name: the same time in UTC is 15:00 in winter
      params: {weekly: [{days: [Friday], fromHour: 16}, {days: [Saturday]}], timeZone: Europe/Berlin}
      now: "2030-01-04T14:00:00Z"
      expect: pass
    - name: Saturday in UTC, but Sunday there
      params: {weekly: [{days: [Friday], fromHour: 16}, {days: [Saturday]}], timeZone: Europe/Berlin}
      now: "2030-07-06T22:30:00Z"
      expect: pass
    - name: a night's freeze goes on into Monday
      params: {weekly: [{days: [Sunday], fromHour: 22, toHour: 6}]}
      now: "2030-07-08T05:59:00Z"
      expect: fail
    - name: and ends there
      params: {weekly: [{days: [Sunday], fromHour: 22, toHour: 6}]}
      now: "2030-07-08T06:00:00Z"
      expect: pass
    - name: a misspelt day
      params: {weekly: [{days: [Fri]}]}
      expect: {freeze: {message: mistake in windows or weekly}}
    - name: a window that ends before it starts
      params: {windows: [{start: "2030-12-20T18:00:00Z", end: "2030-01-02T08:00:00Z"}]}
      expect: {freeze: {message: mistake in windows or weekly}}
    - name: a bad time stops nobody who is exempt
      params: {windows: [{start: soon}], exemptUsers: [dev@*]}
      expect: pass
