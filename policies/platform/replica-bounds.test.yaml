apiVersion: admit.dev/v1
kind: Test
metadata:
  name: replica-bounds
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
  params: {minReplicas: 2, maxReplicas: 10}
  cases:
    - name: at the lower bound
      set: {spec.replicas: 2}
      expect: pass
    - name: at the upper bound
      set: {spec.replicas: 10}
      expect: pass
    - name: too many
      set: {spec.replicas: 11}
      expect: {max-replicas: {field: spec.replicas}}
    - name: not set, and so one
      set: {spec.replicas: null}
      expect: {min-replicas: {message: 1 is too few}}
    - name: too many through scale
      subresource: scale
      set: {spec.replicas: 40}
      expect: {max-replicas: {action: Deny}}
    - name: to zero through scale
      subresource: scale
      set: {spec.replicas: 0}
      expect: pass
    - name: zero where that is not allowed
      params: {allowZero: false}
      set: {spec.replicas: 0}
      expect: {min-replicas: fail}
    - name: an autoscaler within bounds
      object: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: shop},
               spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 10}}
      set: {spec.minReplicas: 2}
      expect: pass
    - name: an autoscaler beyond both
      object: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: shop},
               spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 10}}
      set: {spec.maxReplicas: 11}
      expect: {min-replicas: {field: spec.minReplicas}, max-replicas: {field: spec.maxReplicas}}
