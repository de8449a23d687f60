"""Which requests a policy applies to."""

import pytest

from tests.policy.deciding import compiled, decide_on, deployment, document
from tests.support.objects import pod

POD = pod(namespace="shop", labels={"tier": "web"})
ROLE = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "reader"}}
SHOP = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"env": "prod"}}}
ROLLOUT = {**deployment(POD), "apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
PROD = "namespaceSelector: {matchLabels: {env: prod}}"
ARGO = "\nworkloads: [{kind: Rollout.argoproj.io, template: spec.template}]"
CASES = {
    "controller": ("match: {kinds: [Workload]}", deployment(POD), {}, "fail"),
    "same-name-other-group": ("match: {kinds: [Workload]}", {**deployment(POD), "apiVersion": "x.io/v1"}, {}, None),
    "built-in-name": ("match: {kinds: [Deployment]}", {**deployment(POD), "apiVersion": "x.io/v1"}, {}, None),
    "custom": ("match: {kinds: [Rollout.argoproj.io]}", ROLLOUT, {}, "fail"),
    "custom-any-group": ("match: {kinds: [Rollout]}", ROLLOUT, {}, "fail"),
    "custom-workload": ("match: {kinds: [Workload]}" + ARGO, ROLLOUT, {}, "fail"),
    "debug": ("match: {kinds: [Pod]}", POD, {"operation": "UPDATE", "subresource": "ephemeralcontainers"}, "fail"),
    "status": ("match: {kinds: [Workload]}", POD, {"operation": "UPDATE", "subresource": "status"}, None),
    "exec": ("match: {kinds: [Pod/exec]}", POD, {"operation": "CONNECT", "subresource": "exec"}, "fail"),
    "star-no-exec": ("match: {kinds: ['*']}", POD, {"operation": "CONNECT", "subresource": "exec"}, None),
    "delete": ("match: {kinds: [Pod]}", None, {"old": POD, "operation": "DELETE"}, None),
    "named-delete": ("match: {kinds: [Pod], operations: [DELETE]}", None, {"old": POD, "operation": "DELETE"}, "fail"),
    "namespace": ("match: {kinds: [Pod], namespaces: [x, sh*]}", POD, {}, "fail"),
    "other-namespace": ("match: {kinds: [Pod], namespaces: [sh]}", POD, {}, None),
    "cluster-scoped": ("match: {kinds: ['*'], namespaces: ['*']}", ROLE, {}, None),
    "all-fields": ("match: {kinds: [Pod], namespaces: [shop], names: [db-*]}", POD, {}, None),
    "pod-labels": ("match: {kinds: [Workload], selector: {matchLabels: {tier: web}}}", deployment(POD), {}, "fail"),
    "own-labels": ("match: {kinds: [Deployment], selector: {matchLabels: {tier: web}}}", deployment(POD), {}, None),
    "not-in": (
        "match: {kinds: [Pod], selector: {matchExpressions: [{key: x, operator: NotIn, values: [a]}]}}",
        POD,
        {},
        "fail",
    ),
    "namespace-labels": (f"match: {{kinds: [Pod], {PROD}}}", POD, {"cluster": [SHOP]}, "fail"),
    "namespace-not-given": (f"match: {{kinds: [Pod], {PROD}}}", POD, {}, "unknown"),
    "settled-by-name": (f"match: {{kinds: [Pod], names: [db], {PROD}}}", POD, {}, None),
    "name-label": (
        "match: {kinds: [Pod], namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}",
        POD,
        {},
        "fail",
    ),
    "excluded": ("match: {kinds: [Pod]}\nexclude: [{names: [db]}, {namespaces: [shop]}]", POD, {}, None),
    "excluded-kind": ("match: {kinds: [Workload]}\nexclude: {kinds: [Job]}", POD, {}, "fail"),
    "group": ("match: {kinds: [Pod]}\nexclude: {users: [a], groups: [o*]}", POD, {"user": "b", "groups": ["o"]}, None),
    "other-user": ("match: {kinds: [Pod]}\nexclude: {users: [a]}", POD, {"user": "b"}, "fail"),
    "user-not-given": ("match: {kinds: [Pod]}\nexclude: {users: [a]}", POD, {}, "unknown"),
    "when": ("match: {kinds: [Pod]}\nwhen: request.namespace != 'shop'", POD, {}, "skip"),
}


@pytest.mark.parametrize(("spec", "subject", "options", "expected"), CASES.values(), ids=CASES)
def test_match(spec, subject, options, expected):
    loaded = compiled(document(spec + "\nrules: [{name: r, assert: '`false`'}]"))
    assert [result for _, result in decide_on(loaded, subject, **options).results()] == [expected] * bool(expected)
