apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-deprecated-apis
spec:
  object:
    apiVersion: storage.k8s.io/v1beta1
    kind: VolumeAttributesClass
    metadata: {name: fast}
    driverName: example.com/disk
    parameters: {iops: "3000"}
  allowUnknown: true
  cases:
    - name: a deprecated version
      expect: {deprecated-version: {message: not served from 1.37, field: apiVersion}}
    - name: the stable one
      set: {apiVersion: storage.k8s.io/v1}
      expect: pass
    - name: in the release that deprecates it
      params: {kubernetesVersion: v1.34}
      expect: fail
    - name: before it
      params: {kubernetesVersion: v1.33}
      expect: pass
    - name: an update is no excuse
      operation: UPDATE
      set: {metadata.labels.team: a}
      expect: {deprecated-version: {action: Deny}}
    - name: deprecated only in a later release
      object: {apiVersion: resource.k8s.io/v1beta1, kind: DeviceClass, metadata: {name: gpu}}
      expect: pass
    - name: the same for the latest
      params: {kubernetesVersion: latest}
      object: {apiVersion: resource.k8s.io/v1beta1, kind: DeviceClass, metadata: {name: gpu}}
      expect: {deprecated-version: {message: from Kubernetes 1.35}}
    - name: a removed version of another group
      object: {apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: web, namespace: shop}}
      expect: {deprecated-version: {message: extensions/v1beta1 Ingress}}
    - name: deprecated, but not to be removed
      object: {apiVersion: v1, kind: Endpoints, metadata: {name: web, namespace: shop}}
      expect: pass
    - name: a version of your own
      params: {deprecatedVersions: [example.com/v1alpha1/*]}
      object: {apiVersion: example.com/v1alpha1, kind: Widget, metadata: {name: web, namespace: shop}}
      expect: {listed-version: fail}
