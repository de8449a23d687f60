# Objects of kinds that are served in two versions.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: every-metric, annotations: {own: kept, autoscaling.alpha.kubernetes.io/metrics: "[]"}}
spec:
  maxReplicas: 4
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
    - {type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 0.5}}}
    - {type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}
    - type: ContainerResource
      containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 40}}
    - type: Pods
      pods: {metric: {name: load, selector: {matchLabels: {b: c, a: b}}}, target: {type: AverageValue, averageValue: 1k}}
    - type: Object
      object:
        describedObject: {apiVersion: v1, kind: Service, name: web}
        metric: {name: hits, selector: {matchExpressions: [{values: [a], operator: In, key: k}], matchLabels: {a: b}}}
        target: {type: Value, value: 10}
    - type: Object
      object: {describedObject: {kind: Service, name: web}, metric: {name: hits}, target: {type: AverageValue, averageValue: 2}}
    - {type: External, external: {metric: {name: queue}, target: {type: Value, value: 30}}}
    - type: External
      external: {metric: {name: queue, selector: {matchLabels: {q: a}}}, target: {type: AverageValue, averageValue: 3}}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 60, policies: [{type: Pods, value: 1, periodSeconds: 30}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: bare-v2}
spec: {maxReplicas: 4, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, behavior: {}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: bare-v1, annotations: {autoscaling.alpha.kubernetes.io/metrics: not JSON}}
spec: {maxReplicas: 4, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: annotated
  annotations:
    autoscaling.alpha.kubernetes.io/metrics: >-
      [{"type": "Resource", "resource": {"name": "cpu", "targetAverageUtilization": 50}},
      {"TYPE": "Resource", "Resource": {"name": "memory", "targetaveragevalue": "1024Mi"}, "other": 1},
      {"type": "Pods", "pods": {"metricName": "load", "targetAverageValue": 1000}},
      {"type": "Object", "object": {"target": {"kind": "Service", "name": "web"}, "metricName": "hits", "targetValue": 1, "averageValue": "2"}},
      {"type": "Object", "object": {"target": {"kind": "Service", "name": "web"}, "metricName": "hits", "targetValue": "2"}},
      {"type": "External", "external": {"metricName": "queue", "metricSelector": {"matchLabels": {"Q": "a"}}, "targetValue": "3"}}]
    autoscaling.alpha.kubernetes.io/behavior: >-
      {"scaleUp": {"Policies": [{"Type": "Pods", "value": 9, "PeriodSeconds": 5}]}}
spec: {maxReplicas: 4, targetCPUUtilizationPercentage: 99, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: no-cpu
  annotations:
    autoscaling.alpha.kubernetes.io/metrics: '[{"type": "Resource", "resource": {"name": "memory", "targetAverageUtilization": 5}}]'
spec: {maxReplicas: 4, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
---
apiVersion: example.com/v1beta1
kind: Widget
metadata: {name: older}
spec: {colour: red}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: newer}
