apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: no-deprecated-apis
spec:
  description: >-
    Objects are not written in an API version that Kubernetes has deprecated and is to remove.
    It matches every kind, so every write is sent to Admit.
    An audit cannot see the version that a client sent: use admit check on the manifests.
  severity: medium
  category: Platform
  match:
    kinds: ["*"]
  params:
    # The release that your cluster runs, or latest. What is deprecated only after it passes. Set it on an older
    # cluster, whose own controllers may still use such a version.
    kubernetesVersion: v1.34
    # Globs on further versions to refuse, as GROUP/VERSION/KIND, such as cert-manager.io/v1alpha2/*.
    deprecatedVersions: []
  variables:
    # `object` and `request.kind` may have been converted to another version.
    - name: sent
      expression: not_null(request.requestKind, request.kind)
    - name: apiVersion
      expression: trim_prefix(concat_strings(sent.group || '', '/', sent.version), '/')
    - name: notice
      expression: deprecation(sent.group, sent.version, sent.kind)
  rules:
    - name: deprecated-version
      assert: "!(notice.removed && release_at_least(params.kubernetesVersion, notice.deprecated))"
      field: object.apiVersion
      message: "{{ apiVersion }} {{ sent.kind }} is deprecated from Kubernetes {{ notice.deprecated }}, and not served from {{ notice.removed }}"
      fix: use {{ notice.use }}
    - name: listed-version
      assert: "!glob_match(params.deprecatedVersions, concat_strings(apiVersion, '/', sent.kind))"
      field: object.apiVersion
      message: "{{ apiVersion }} {{ sent.kind }} is deprecated in this cluster"
      fix: use a newer apiVersion
