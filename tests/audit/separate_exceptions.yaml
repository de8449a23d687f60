---
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: shop-deployment-web-f266e7b1}
spec:
  policies: [terminals]
  rules: [input]
  match:
    kinds: [Deployment]
    namespaces: [shop]
    names: [web]
    containers: [b]
  reason: a test
---
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: shop-deployment-web-1876657d}
spec:
  policies: [terminals]
  rules: [tty]
  match:
    kinds: [Deployment]
    namespaces: [shop]
    names: [web]
    containers: [a]
  reason: a test
---
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: shop-deployment-web-pods-26f272e7}
spec:
  policies: [terminals]
  rules: [input]
  match:
    kinds: [ReplicaSet, Pod]
    namespaces: [shop]
    names: [web-*]
    selector:
      matchLabels: {app: web}
      matchExpressions:
        - {key: pod-template-hash, operator: Exists}
    containers: [b]
  reason: a test
---
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: shop-deployment-web-pods-73f7b40b}
spec:
  policies: [terminals]
  rules: [tty]
  match:
    kinds: [ReplicaSet, Pod]
    namespaces: [shop]
    names: [web-*]
    selector:
      matchLabels: {app: web}
      matchExpressions:
        - {key: pod-template-hash, operator: Exists}
    containers: [a, proxy]
  reason: a test
---
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: shop-job-once-aa22611d}
spec:
  policies: [terminals]
  rules: [input, tty]
  match:
    kinds: [Job]
    namespaces: [shop]
    names: [once]
    containers: [a]
  reason: a test
---
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: shop-job-once-pods-bcd23422}
spec:
  policies: [terminals]
  rules: [input, tty]
  match:
    kinds: [Pod]
    namespaces: [shop]
    names: [once-*]
    selector:
      matchLabels: {batch.kubernetes.io/job-name: once}
    containers: [a]
  reason: a test
---
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: shop-statefulset-db-fa00e1cf}
spec:
  policies: [host]
  rules: [rule]
  match:
    kinds: [StatefulSet]
    namespaces: [shop]
    names: [db]
  reason: a test
---
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: shop-statefulset-db-48895234}
spec:
  policies: [sessions]
  rules: [input]
  match:
    kinds: [StatefulSet]
    namespaces: [shop]
    names: [db]
    containers: [a]
  reason: a test
---
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: shop-statefulset-db-16f115ef}
spec:
  policies: [terminals]
  rules: [tty]
  match:
    kinds: [StatefulSet]
    namespaces: [shop]
    names: [db]
    containers: [a]
  reason: a test
---
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: shop-statefulset-db-pods-14856129}
spec:
  policies: [host]
  rules: [rule]
  match:
    kinds: [Pod]
    namespaces: [shop]
    names: [db-*]
    selector:
      matchLabels: {app: db}
      matchExpressions:
        - {key: statefulset.kubernetes.io/pod-name, operator: Exists}
  reason: a test
---
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: shop-statefulset-db-pods-add3e251}
spec:
  policies: [sessions]
  rules: [input]
  match:
    kinds: [Pod]
    namespaces: [shop]
    names: [db-*]
    selector:
      matchLabels: {app: db}
      matchExpressions:
        - {key: statefulset.kubernetes.io/pod-name, operator: Exists}
    containers: [a]
  reason: a test
---
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: shop-statefulset-db-pods-897f44b5}
spec:
  policies: [terminals]
  rules: [tty]
  match:
    kinds: [Pod]
    namespaces: [shop]
    names: [db-*]
    selector:
      matchLabels: {app: db}
      matchExpressions:
        - {key: statefulset.kubernetes.io/pod-name, operator: Exists}
    containers: [a]
  reason: a test
