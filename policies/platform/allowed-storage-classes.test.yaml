apiVersion: admit.dev/v1
kind: Test
metadata:
  name: allowed-storage-classes
spec:
  object:
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: shop}
    spec: {accessModes: [ReadWriteOnce], storageClassName: ssd-a, resources: {requests: {storage: 1Gi}}}
  params: {storageClasses: [ssd-*]}
  cases:
    - name: an allowed class
      expect: pass
    - name: another
      set: {spec.storageClassName: gold}
      expect: {storage-class: {message: gold, field: spec.storageClassName}}
    - name: no class
      set: {spec.storageClassName: ""}
      expect: fail
    - name: the cluster's default
      set: {spec.storageClassName: null}
      cluster:
        - {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/disk,
           metadata: {name: gold, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
      expect: {storage-class: {message: gold}}
    - name: an allowed annotation
      set: {metadata.annotations."volume.beta.kubernetes.io/storage-class": ssd-a}
      expect: pass
    - name: another in the annotation
      set: {metadata.annotations."volume.beta.kubernetes.io/storage-class": gold}
      expect: {storage-class-annotation: fail}
    - name: a claim template
      object:
        {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}, spec: {replicas: 1, selector: {matchLabels: {app: db}},
         template: {metadata: {labels: {app: db}}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}}}
      set:
        spec.volumeClaimTemplates:
          - metadata: {name: data}
            spec: {accessModes: [ReadWriteOnce], storageClassName: gold, resources: {requests: {storage: 1Gi}}}
      expect: {storage-class: {field: "spec.volumeClaimTemplates[0].spec.storageClassName"}}
    - name: an ephemeral volume
      object:
        {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {replicas: 1, selector: {matchLabels: {app: web}},
         template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}}}
      set:
        spec.template.spec.volumes:
          - name: scratch
            ephemeral:
              volumeClaimTemplate:
                spec: {accessModes: [ReadWriteOnce], storageClassName: gold, resources: {requests: {storage: 1Gi}}}
      expect: {storage-class: {message: gold}}
    - name: a claim that already had the class can still be changed
      set: {spec.storageClassName: gold, metadata.labels.team: shop}
      setOld: {spec.storageClassName: gold}
      expect: {storage-class: {action: Warn}}
    - name: but it cannot take another class that is not allowed
      set: {metadata.annotations."volume.beta.kubernetes.io/storage-class": gold}
      setOld: {metadata.annotations."volume.beta.kubernetes.io/storage-class": silver}
      expect: {storage-class-annotation: {action: Deny}}
