# Rules that each try one corner of the semantics, on the resources below. `kyverno apply` says what is right.
# A rule matches Things unless it says otherwise; `spec` and `metadata` go to its policy.
resources:
  - apiVersion: example.com/v1
    kind: Thing
    metadata: {name: a, labels: {app: web, team-x: red}, annotations: {note: hello}}
    spec:
      name: web
      limit: 5
      count: 3
      big: 2000000
      index: 1
      field: name
      tags: [x, z]
      map: {name: first, other: second, z: {b: 1, a: "<&>"}}
      items: [{name: a, size: 1, parts: [{id: 1}, {id: 2}]}, {name: b, size: 9, parts: [{id: 3}]}]
  - apiVersion: example.com/v1
    kind: Thing
    metadata: {name: b, namespace: other}
    spec: {name: db, limit: 2, count: 3, index: 0, field: other, tags: [], map: {}, items: [{name: a, size: 1}]}
  - {apiVersion: example.com/v1, kind: Thing, metadata: {name: c}, spec: {}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: pod, labels: {app: web}}
    spec: &pod
      initContainers: [{name: init, image: "localhost:5000/a/b@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}]
      containers: [{name: main, image: nginx}, {name: side, image: "Reg/x/y:1.0"}]
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: deployment}, spec: {template: {spec: *pod}}}
  - {apiVersion: batch/v1, kind: CronJob, metadata: {name: cron}, spec: {jobTemplate: {spec: {template: {spec: *pod}}}}}

# Each is shown as a message, and is also the key of a condition, where its errors count.
texts:
  - "{{ request.object.spec.map }}"
  - "{{ request.object.spec.big }} {{ request.object.spec.tags }}"
  - "{{request.object.spec.name}}{{request.object.spec.limit}}"
  - "{{- request.object.spec.name }}"
  - '\{{ request.object.spec.name }} {{ request.namespace }} {{ request.operation }}'
  - "{{ request.object.spec.map.{{ request.object.spec.field }} }}"
  - '{{ request.object.spec.map."{{ request.object.spec.field }}" }}'
  - '{{ request.object.spec.map."{{ request.object.spec.field }}" || ''none'' }}'
  - "{{ request.object.spec.items[?name == '{{ request.object.metadata.name }}'].size }}"
  - "{{ request.object.spec.items[?size > `{{ request.object.spec.limit }}`].name }}"
  - "{{ length(`{{ request.object.spec.tags }}`) }}"
  - '{{ length(`["{{ request.object.spec.name }}", {{ request.object.spec.count }}]`) }}'
  - "{{ to_upper('{{ to_lower('{{ request.object.spec.name }}-X') }}') }}"
  - "{{ request.object.spec.{a: name, b: limit} }}"
  - "{{ request.object.spec.items[].parts[].id | sum(@) }}"
  - "{{ request.oldObject }}"
  - "{{ request.object.spec.name.length(@) || 'none' }}"
  - "{{ [add('1Gi', '512Mi'), add('0', '1Gi'), subtract('1Gi', '1G'), add('1h', '30s'), add(`0.1`, `0.2`)] }}"
  - "{{ [multiply('1Gi', `1.5`), multiply(`0.1`, '1Gi'), multiply('1h', `1.5`), multiply(`2`, `3`)] }}"
  - "{{ [divide('1Gi', `3`), divide('10', `4`), divide('1', `0.3`), divide('100m', `3`), divide('1.5Gi', `7`)] }}"
  - "{{ [divide('1Gi', '300Mi'), divide('500m', '300m'), divide('1h', '7s'), divide('1h', `7`), divide(`1`, `3`)] }}"
  - "{{ [modulo('10Gi', '3Gi'), modulo('1h', '7s'), modulo(`-7`, `3`), sum(['1Gi', '1Mi']), sum(['abc'])] }}"
  - "{{ [round(`2.5`, `0`), round(`-2.5`, `0`), round(`1.005`, `2`), round(`9.87654`, `3`)] }}"
  - "{{ add('1h', '30m') }}"
  - "{{ add('1', `1`) }}"
  - "{{ multiply('1', '1') }}"
  - "{{ divide(`1`, `0`) }}"
  - "{{ divide(`1`, '1') }}"
  - "{{ modulo('1500m', '1') }}"
  - "{{ sum(`[]`) }}"
  - "{{ round(`15`, `-1`) }}"
  - "{{ [truncate('héllo', `2`), truncate('a', `-1`), replace('aaa', 'a', 'b', `2`), replace('ab', '', '-', `-1`)] }}"
  - "{{ [trim(' ab ', ' b'), trim_prefix('ab', 'a'), split('a,b', ','), split('ab', ''), replace_all('aa', 'a', 'b')] }}"
  - "{{ [to_upper('ßé'), to_lower('ΑΣ'), equal_fold('Go', 'GO'), equal_fold('ß', 'SS'), compare('a', 'b')] }}"
  - "{{ [to_boolean('TRUE'), path_canonicalize('//a/../../b/'), path_canonicalize('a/./b/..')] }}"
  - "{{ to_boolean('yes') }}"
  - "{{ [regex_match('^1$', `1`), regex_replace_all('x', `123456789.123`, `2`), pattern_match('a?*', 'ab')] }}"
  - "{{ [regex_replace_all('(a)(?P<n>b*)', 'abac', '${1}x$1y$n$$'), regex_replace_all_literal('a*', 'baac', '$1')] }}"
  - "{{ regex_match('(', 'a') }}"
  - "{{ [label_match(`{\"a\": \"b\"}`, `{\"a\": \"b\", \"c\": \"d\"}`), label_match(`{\"a\": \"b\"}`, `{}`)] }}"
  - "{{ label_match(request.object.metadata.labels, request.object.metadata.labels) }}"
  - "{{ [semver_compare('1.5.0', '1.x.x'), semver_compare('1.5.0', '!=2.x'), semver_compare('v1.2.3', '<0.0.1')] }}"
  - "{{ [semver_compare('1.5.0', '>= 1.2.0 <1.5.x || 1.x'), semver_compare('1.0.0-rc.2', '<1.0.0-rc.10 !1.0.0')] }}"
  - "{{ semver_compare('1.5.0', '>=1.2') }}"
  - "{{ [base64_encode('é'), base64_decode('w6k='), md5('a'), sha1('a'), sha256('a')] }}"
  - "{{ base64_decode('YQ') }}"
  - "{{ [parse_json('[1, \"a\"]'), parse_yaml('a: [yes, 010, 1e3]'), parse_yaml('')] }}"
  - "{{ [lookup(`[1, 2]`, `1`), lookup(`[1]`, `-1`), lookup(request.object.spec, 'name')] }}"
  - "{{ lookup(`[1]`, 'a') }}"
  - "{{ [items(request.object.spec.map, 'k', 'v'), items(['a'], 'k', 'v'), object_from_lists(['a', `1`], [`1`])] }}"
  - "{{ [image_normalize('nginx'), image_normalize('ghcr.io/a/b:1')] }}"
  - "{{ image_normalize('NGINX') }}"
  - "{{ regex_match('^[a-c]{3}(-[0-9]|x)$', random('[a-c]{3}(-[0-9]|x)')) }}"
  - "{{ [to_string(`[1.0, 1e21, 1e-7, 0.000001]`), to_number('1e3'), to_number('.5'), to_number('a')] }}"
  - "{{ [contains('abc', `1`), 'b' > 'a', compare('a', 'b') == `-1`, compare('a', 'b') < `0`] }}"
  - "{{ [time_add('2020-01-01T00:00:00.5+02:00', '1h'), time_truncate('2020-01-01T10:40:00+05:30', '7h')] }}"
  - "{{ [time_to_cron('2020-01-05T10:40:00+05:30'), time_utc('2020-01-01T1:00:00-07:00')] }}"
  - "{{ [time_diff('2020-01-01T00:00:00.123456789Z', '2020-01-02T00:00:00Z'), time_parse('1', '1702691171')] }}"
  - "{{ [time_parse('Mon Jan _2 15:04:05 MST 2006', 'Tue Jan  5 10:00:00 EST 2021'), time_parse('15:04', '10:03')] }}"
  - "{{ [time_parse('02 January 06 3:04PM -0700', '09 march 21 12:30AM +0130'), time_parse('2006.002', '2020.060')] }}"
  - "{{ [time_since('2006-01-02', '2020-01-01', '2021-01-01'), time_after(time_now(), '2020-01-01T00:00:00Z')] }}"
  - "{{ time_between('2020-01-01T00:00:00Z', '2020-01-01T00:00:00Z', time_now_utc()) }}"
  - "{{ time_before('2020-01-01', '2020-01-01T00:00:00Z') }}"
  - "{{ time_parse('2006-01-02', '2021-02-30') }}"
  - "{{ nonesuch(request.operation) }}"
  - "{{ length(request.operation, request.operation) }}"
  - "$(NAME)"
  - '\$(NAME)'

rules:
  whole-object: {validate: {deny: {conditions: [{key: "{{@}}", operator: Equals, value: "{{ request.object }}"}]}}}
  current-value: {validate: {pattern: {spec: {map: {kind: "!{{@}}"}}}}}
  empty-deny: {validate: {deny: {}}}
  stray-key: {validate: {deny: {conditions: [{name: a, key: a, operator: Equals, value: a}]}}}
  empty-any: {validate: {deny: {conditions: {any: []}}}}
  all-runs-after-any:
    validate:
      deny:
        conditions:
          any: [{key: a, operator: Equals, value: b}]
          all: [{key: "{{ request.object.spec.name }}", operator: Equals, value: web}]
  condition-messages:
    validate:
      message: first
      deny:
        conditions:
          any: [{key: a, operator: Equals, value: b, message: "no"}, {key: a, operator: Equals, value: a, message: second}]
          all: [{key: a, operator: Equals, value: a, message: third}]
  variables-in-a-list: {validate: {deny: {conditions: [{key: [web], operator: AnyIn, value: [x, "{{ request.object.spec.name }}"]}]}}}
  big-number: {validate: {deny: {conditions: [{key: "{{ request.object.spec.big }}", operator: AnyIn, value: [2000000]}]}}}
  precondition:
    preconditions: [{key: "{{ request.object.spec.name }}", operator: Equals, value: web}]
    validate: {pattern: {spec: {limit: 5}}}
  variable-leaf: {validate: {message: too many, pattern: {spec: {count: "<={{ request.object.spec.limit }}"}}}}
  variable-map: {validate: {pattern: {metadata: {labels: "{{ request.object.metadata.labels || `{}` }}"}}}}
  variable-list: {validate: {pattern: {spec: {tags: ["{{ request.object.spec.name }} | x | z"]}}}}
  variable-key: {validate: {pattern: {spec: {map: {"{{ request.object.spec.field }}": first}}}}}
  variable-anchor: {validate: {pattern: {spec: {"({{ request.object.spec.field }})": web, limit: 4}}}}
  variable-key-not-string: {validate: {pattern: {spec: {"{{ request.object.spec.limit }}": a}}}}
  variable-not-reached: {validate: {anyPattern: [{spec: {}}, {spec: {a: "{{ request.object.spec.name }}"}}]}}
  wildcard-label: {validate: {pattern: {metadata: {labels: {"team-*": blue}}}}}
  wildcard-label-anchored: {validate: {pattern: {metadata: {"=(labels)": {"X(team-*)": "?*"}}}}}
  wildcard-label-conditional: {validate: {pattern: {metadata: {"(labels)": {"team-?": red}, name: b}}}}
  wildcard-elsewhere: {validate: {pattern: {spec: {"nam*": web}}}}
  reference: {validate: {pattern: {spec: {count: "$(<=./../limit)", limit: 5}}}}
  reference-to-number: {validate: {pattern: {spec: {count: "$(./../limit)", limit: 5}}}}
  empty-list-pattern: {validate: {pattern: {spec: {tags: []}}}}
  foreach-pattern: {validate: {message: big, foreach: [{list: request.object.spec.items, pattern: {size: "<5"}}]}}
  foreach-empty-map: {validate: {foreach: [{list: request.object.spec.map, pattern: {X(spec): null}}]}}
  foreach-any-pattern:
    validate: {foreach: [{list: request.object.spec.items, anyPattern: [{size: 1}, {name: c}]}]}
  foreach-outer-scope:
    validate: {foreach: [{list: request.object.spec.items, elementScope: false, pattern: {metadata: {name: "{{ element.name }}"}}}]}
  foreach-scalars: {validate: {foreach: [{list: request.object.spec.tags, pattern: {spec: {name: "!{{ element }}"}}}]}}
  foreach-scalars-scoped: {validate: {foreach: [{list: request.object.spec.tags, elementScope: true, deny: {}}]}}
  foreach-not-a-list:
    validate: {foreach: [{list: request.object.spec.name, deny: {conditions: [{key: "{{ element }}", operator: Equals, value: db}]}}]}
  foreach-bad-list: {validate: {foreach: [{list: keys(request.object.metadata.labels), deny: {}}]}}
  foreach-all-skipped:
    validate: {foreach: [{list: request.object.spec.items, preconditions: {any: []}, deny: {}}]}
  foreach-index:
    validate:
      foreach:
        - list: request.object.spec.items
          deny: {conditions: {any: [{key: "{{ elementIndex == `0` }}", operator: Equals, value: true}, {key: "{{ elementIndex }}", operator: Equals, value: 1}]}}
  foreach-nested:
    validate:
      message: part
      foreach:
        - list: request.object.spec.items
          foreach:
            - list: element.parts
              deny:
                conditions:
                  - {key: "{{ [element0.name, element1.id, element.id, elementIndex0] | to_string(@) }}", operator: Equals, value: '["b",3,3,1]'}
  foreach-context:
    validate:
      foreach:
        - list: request.object.spec.items
          context: [{name: size, variable: {jmesPath: element.size}}]
          deny: {conditions: [{key: "{{ size }}", operator: GreaterThan, value: 5}]}
  context-chain:
    context:
      - {name: one, variable: {value: {a: "{{ request.object.spec.name }}"}, jmesPath: a}}
      - {name: two, variable: {jmesPath: "to_upper(one)"}}
      - {name: one, variable: {value: "{{ one }}!"}}
      - {name: unused, variable: {jmesPath: request.nothing}}
    validate: {message: "{{ one }} {{ two }}", deny: {conditions: [{key: "{{ two }}", operator: NotEquals, value: x}]}}
  context-later-entry:
    context: [{name: one, variable: {jmesPath: two, default: unseen}}, {name: two, variable: {value: seen}}]
    validate: {message: "{{ one }}", deny: {}}
  context-default:
    context:
      - {name: missing, variable: {jmesPath: request.object.spec.name, default: fallback}}
      - {name: given, variable: {value: {a: 1}, jmesPath: b, default: 7}}
      - {name: nothing, variable: {jmesPath: request.object.spec.tags.x, default: false}}
    validate: {message: "{{ missing }} {{ given }} {{ nothing }}", deny: {}}
  context-null:
    context: [{name: v, variable: {value: {a: [1]}, jmesPath: "a[3]", default: 7}}]
    validate: {deny: {conditions: [{key: "{{ v || 'x' }}", operator: Equals, value: 7}]}}
  context-error-not-absorbed:
    context: [{name: v, variable: {jmesPath: request.object.spec.name}}]
    validate: {deny: {conditions: [{key: "{{ v || 'x' }}", operator: Equals, value: x}]}}
  context-supplies-expression:
    context:
      - {name: path, variable: {value: "request.object.spec.items[0].name"}}
      - {name: v, variable: {jmesPath: "{{ path }}"}}
    validate: {message: "{{ v }}", deny: {conditions: [{key: "{{ v }}", operator: Equals, value: a}]}}
  context-dotted-name:
    context: [{name: a.b, variable: {value: 1}}]
    validate: {deny: {conditions: [{key: "{{ a.b }}", operator: Equals, value: 1}]}}
  context-without-value:
    context: [{name: v, variable: {default: 1}}]
    validate: {deny: {conditions: [{key: "{{ v }}", operator: Equals, value: 1}]}}
  context-in-list:
    context: [{name: v, variable: {jmesPath: request.object.spec.items}}]
    validate: {foreach: [{list: v, pattern: {name: a}}]}
  images: {kinds: [Pod], validate: {message: "is {{ images }}", deny: {}}}
  images-of-others: {validate: {deny: {conditions: [{key: "{{ images.containers }}", operator: Equals, value: a}]}}}
  autogen-text:
    kinds: [Pod]
    validate:
      message: request.object.spec and request.oldObject.metadata and request.object.metadata.name
      foreach: [{list: request.object.spec.containers, pattern: {image: nginx}}]
  autogen-any-pattern: {kinds: [Pod], validate: {anyPattern: [{metadata: {labels: {app: web}}}, {spec: {hostPID: true}}]}}
  a-rule-whose-name-is-so-long-that-generated-names-are-cut: {kinds: [Pod], validate: {deny: {}}}
  namespaced: {metadata: {namespace: other}, validate: {deny: {}}}
  unscored: {metadata: {annotations: {policies.kyverno.io/scored: "false"}}, validate: {deny: {}}}
  one-rule:
    spec: {applyRules: One}
    validate: {pattern: {spec: {(name): web}}}
    then: {validate: {deny: {}}}
  # Kyverno refuses these, so neither side has a result.
  invalid-variable: {validate: {deny: {conditions: [{key: "{{ nonesuch }}", operator: Equals, value: a}]}}}
  invalid-syntax: {validate: {deny: {conditions: [{key: "{{ request.a-b }}", operator: Equals, value: a}]}}}
  invalid-message: {validate: {message: "{{ nonesuch }}", deny: {}}}
  invalid-element: {validate: {message: "{{ element.name }}", foreach: [{list: request.object.spec.items, deny: {}}]}}
  invalid-user: {validate: {message: "{{ request.userInfo.username }}", deny: {}}}
  bare-user: {context: [{name: u, variable: {jmesPath: request.userInfo.username, default: nobody}}], validate: {message: "{{ u }}", deny: {}}}
  invalid-null: {validate: {deny: {conditions: [{key: a, operator: NotEquals, value: null}]}}}
  invalid-operator: {validate: {deny: {conditions: [{key: a, operator: Like, value: a}]}}}
  invalid-label: {validate: {pattern: {metadata: {labels: {a: 1}}}}}
  invalid-anchor: {validate: {pattern: {spec: {+(a): b}}}}
  invalid-existence: {validate: {pattern: {spec: {^(a): b}}}}
  invalid-two-bodies: {validate: {pattern: {spec: {}}, deny: {}}}
  invalid-autogen: {metadata: {annotations: {pod-policies.kyverno.io/autogen-controllers: all}}, validate: {deny: {}}}
  null-in-foreach: {validate: {foreach: [{list: request.object.spec.items, deny: {conditions: [{key: a, operator: NotEquals}]}}]}}
  null-label: {validate: {pattern: {metadata: {labels: {X(a): null}}}}}
  unknown-in-foreach: {validate: {foreach: [{list: request.object.spec.items, deny: {conditions: [{key: "{{ nonesuch }}", operator: Equals, value: a}]}}]}}
  whole-request: {validate: {message: "is {{ request | keys(@) | sort(@) }}", deny: {}}}
  quoted-request: {validate: {message: '{{ "request".operation }}', deny: {}}}
  literal-variable: {validate: {message: "{{ 'a' }}", deny: {}}}
  name-ends-at-no-underscore:
    context: [{name: a, variable: {jmesPath: absent}}, {name: a_b, variable: {value: x}}]
    validate: {message: "is {{ a_b }}", deny: {conditions: [{key: "{{ a_b }}", operator: Equals, value: x}]}}
  entry-of-the-rule-reads-the-element:
    context: [{name: e, variable: {jmesPath: element.name}}]
    validate:
      foreach: [{list: "request.object.spec.items[:1]", deny: {conditions: [{key: "{{ e }}", operator: Equals, value: a}]}}]
  message-beside-all:
    validate: {deny: {conditions: {message: ignored, all: [{key: a, operator: Equals, value: a}]}}}
  unchecked-anchors-in-foreach:
    validate: {foreach: [{list: request.object.spec.items, anyPattern: [{+(name): a}, {^(name): a}]}]}
  loose-nested-foreach:
    validate:
      foreach:
        - list: request.object.spec.items
          foreach: [{list: element.parts, message: ignored, pattern: {id: "*"}, deny: {}}]
