apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: change-freeze
spec:
  description: >-
    Workloads and their routes cannot be created, changed or deleted during a freeze.
    Nothing is frozen until you set a param. Pods, Jobs and scaling go on, as do the control plane's writes and a
    service account's to objects that a controller owns. Policies, exceptions, ConfigMaps and Secrets are not frozen,
    so the freeze can always be lifted.
  severity: high
  category: Platform
  match:
    kinds: [Deployment, StatefulSet, DaemonSet, CronJob, HorizontalPodAutoscaler, Service, Ingress, NetworkPolicy]
    operations: [CREATE, UPDATE, DELETE]
  exclude:
    users: ["system:apiserver", "system:kube-*", "system:node:*", "system:serviceaccount:kube-system:*"]
  params:
    # Whether there is a freeze now, whatever the time.
    frozen: false
    # Freezes between two times, such as {start: "2030-12-20T18:00:00+01:00", end: "2031-01-02T08:00:00+01:00"}.
    windows: []
    # Freezes in every week, such as {days: [Friday], fromHour: 16, toHour: 24}. The hours default to 0 and 24. If
    # toHour is not after fromHour, the freeze ends on the next day.
    weekly: []
    # The time zone of the weekly freezes, such as Europe/Berlin.
    timeZone: UTC
    # Globs on the users who may still make changes.
    exemptUsers: []
    # Globs on the groups that may still make changes.
    exemptGroups: []
  variables:
    - name: thisHour
      expression: hour(now(), params.timeZone)
    - name: today
      expression: weekday(now(), params.timeZone)
    - name: yesterday
      expression: >-
        lookup({Monday: 'Sunday', Tuesday: 'Monday', Wednesday: 'Tuesday', Thursday: 'Wednesday', Friday: 'Thursday',
                Saturday: 'Friday', Sunday: 'Saturday'}, today)
    # to_number() reads hours that were given in quotes.
    - name: weekly
      expression: >-
        params.weekly[*].{days: days, from: to_number(not_null(fromHour, `0`)), to: to_number(not_null(toHour, `24`)),
                          keys: keys(@)}
    - name: timePattern
      expression: "'^[0-9]{4}-[0-9-]{5}T[0-9:.]{8,}(Z|[+-][0-9:]{5})$'"
    # A mistake freezes all the time, so that it is noticed, and leaves the exemptions in force.
    - name: malformed
      expression: >-
        params.windows[?!regex_match(root().timePattern, to_string(start))
                        || !regex_match(root().timePattern, to_string(end)) || timestamp(end) <= timestamp(start)]
        || weekly[?!days || !(from >= `0` && from < `24` && to >= `0` && to <= `24`)
                || difference(keys, ['days', 'fromHour', 'toHour'])
                || difference(days, ['Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday'])]
    - name: inFreeze
      expression: >-
        params.frozen
        || params.windows[?timestamp(start) <= now() && now() < timestamp(end)]
        || weekly[?(contains(days, root().today) && from <= root().thisHour && (root().thisHour < to || to <= from))
                   || (contains(days, root().yesterday) && to <= from && root().thisHour < to)]
    - name: harmless
      expression: >-
        oldObject.metadata.deletionTimestamp
        || (object.spec && object.spec == oldObject.spec && object.metadata.labels == oldObject.metadata.labels
            && object.metadata.annotations == oldObject.metadata.annotations)
    - name: user
      expression: request.userInfo.username || ''
    - name: exempt
      expression: >-
        (starts_with(user, 'system:serviceaccount:') && not_null(oldObject, object).metadata.ownerReferences[?controller])
        || glob_match(params.exemptUsers, user)
        || request.userInfo.groups[?glob_match(root().params.exemptGroups, @)]
  rules:
    - name: freeze
      when: params.frozen || params.windows || params.weekly
      # The user is asked for last, so that outside a freeze a dry run needs none.
      assert: "!(malformed || inFreeze) || harmless || exempt"
      field: object
      message: "{{ if(malformed, 'changes are frozen until a mistake in windows or weekly is mended', 'changes are frozen') }}"
      fix: wait until the freeze ends, or ask for an exception
