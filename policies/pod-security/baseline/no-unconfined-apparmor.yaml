apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-unconfined-apparmor
spec:
  description: AppArmor is not turned off, whether by a field or by the older annotation.
  severity: high
  category: Pod Security (baseline)
  match:
    kinds: [Workload]
  rules:
    - name: pod-apparmor
      assert: >-
        pod.spec.securityContext.appArmorProfile.type == `null`
        || contains(['RuntimeDefault', 'Localhost'], pod.spec.securityContext.appArmorProfile.type)
      message: the pod turns AppArmor off
      fix: set the pod's securityContext.appArmorProfile.type to RuntimeDefault or Localhost
      remedy:
        - set: pod.spec.securityContext.appArmorProfile.type
          value: RuntimeDefault
          caution: the RuntimeDefault AppArmor profile blocks mounts and some writes to /proc and /sys
    - name: apparmor
      forEach: container in containers
      assert: >-
        container.securityContext.appArmorProfile.type == `null`
        || contains(['RuntimeDefault', 'Localhost'], container.securityContext.appArmorProfile.type)
      message: container "{{ container.name }}" turns AppArmor off
      fix: set securityContext.appArmorProfile.type to RuntimeDefault or Localhost
      remedy:
        - set: container.securityContext.appArmorProfile.type
          value: RuntimeDefault
          when: lookup(pod.metadata.annotations, join('/', ['container.apparmor.security.beta.kubernetes.io', container.name])) == `null`
          caution: the RuntimeDefault AppArmor profile blocks mounts and some writes to /proc and /sys
    - name: apparmor-annotation
      forEach: annotation in items(pod.metadata.annotations)
      when: starts_with(annotation.key, 'container.apparmor.security.beta.kubernetes.io/')
      assert: "!(annotation.value) || glob_match(['runtime/default', 'localhost/*'], annotation.value)"
      message: an annotation turns AppArmor off for container "{{ split(annotation.key, '/')[1] }}"
      fix: remove the annotation, or set it to runtime/default or localhost/<profile>
      remedy:
        - remove: annotation
          caution: the RuntimeDefault AppArmor profile blocks mounts and some writes to /proc and /sys
