apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-unconfined-apparmor
spec:
  object:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: app, image: "nginx:1.29"}]}
  cases:
    - name: not set
      expect: pass
    - name: a profile of the node
      set: {spec.template.spec.securityContext.appArmorProfile: {type: Localhost, localhostProfile: web}}
      expect: pass
    - name: off for the pod
      set: {spec.template.spec.securityContext.appArmorProfile.type: Unconfined}
      expect: {pod-apparmor: fail}
      overwrite: true
      fixed: {spec.template.spec.securityContext.appArmorProfile.type: RuntimeDefault}
    - name: off for a container
      set: {spec.template.spec.containers.0.securityContext.appArmorProfile.type: Unconfined}
      expect: {apparmor: {message: container "app"}}
      overwrite: true
      fixed: {spec.template.spec.containers.0.securityContext.appArmorProfile.type: RuntimeDefault}
    - name: an annotation that names a profile
      set: {spec.template.metadata.annotations."container.apparmor.security.beta.kubernetes.io/app": localhost/web}
      expect: pass
    - name: an annotation that turns it off
      set: {spec.template.metadata.annotations."container.apparmor.security.beta.kubernetes.io/app": unconfined}
      expect: {apparmor-annotation: {message: container "app"}, apparmor: fail}
      overwrite: true
      fixed: {spec.template.metadata.annotations."container.apparmor.security.beta.kubernetes.io/app": null}
    - name: another annotation
      set: {spec.template.metadata.annotations.note: unconfined}
      expect: pass
