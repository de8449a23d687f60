"""What a failure says: its message, field, value and container."""

import pytest

from tests.policy.deciding import compiled, decide_on, deployment, document
from tests.support.objects import container, pod

POD = pod(labels={"a/b": "x", "c": "y"})
POD["spec"] = {
    "securityContext": {"runAsUser": 0},
    "initContainers": [container("setup", "busybox")],
    "containers": [
        {**container("web"), "ports": [{"containerPort": 1}, {"containerPort": 2, "hostPort": 2}]},
        {**container("db", "postgres"), "env": [{"name": "PASSWORD", "value": "hunter2"}]},
    ],
    "volumes": [{"name": "tmp", "emptyDir": {}}, {"name": "host", "hostPath": {"path": "/"}}],
}
EACH = "forEach: c in containers"


def findings(*lines, head="", subject=POD):
    rule = "".join(f"\n    {line}" for line in lines)
    return decide_on(
        compiled(document(f"match: {{kinds: [Workload]}}\n{head}\nrules:\n  - name: r{rule}")), subject
    ).findings


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ((EACH, "assert: c.image != 'busybox'"), [("setup", "spec.initContainers[0].image", '"busybox"')]),
        (
            (EACH, "when: c.name == 'db'", "assert: c.name && c.stdin"),
            [("db", "spec.containers[1].stdin", "not set")],
        ),
        (
            (
                "forEach: c in containers[:1]",
                "assert: not_null(c.securityContext.runAsUser, pod.spec.securityContext.runAsUser) != `0`",
            ),
            [("setup", "spec.securityContext.runAsUser", "0")],
        ),
        (
            ("forEach: [c in containers, p in c.ports]", "assert: p.hostPort == `null`"),
            [("web", "spec.containers[0].ports[1].hostPort", "2")],
        ),
        (
            ("forEach: p in containers[].ports[]", "assert: p.hostPort == `null`"),
            [("web", "spec.containers[0].ports[1].hostPort", "2")],
        ),
        (
            ("forEach: i in containers[].image", "assert: i != 'postgres'"),
            [("db", "spec.containers[1].image", '"postgres"')],
        ),
        (
            ("forEach: l in items(pod.metadata.labels)", "assert: l.value == 'y'"),
            [("", 'metadata.labels."a/b"', '"x"')],
        ),
        (
            ("forEach: k in ['c', 'd']", "assert: lookup(pod.metadata.labels, k)"),
            [("", "metadata.labels.d", "not set")],
        ),
        (
            ("forEach: v in pod.spec.volumes[?hostPath]", "assert: '`false`'"),
            [("", "spec.volumes[1]", '{name: "host", hostPath: {path: "/"}}')],
        ),
        (("assert: length(pod.spec.volumes[?hostPath].name) == `0`",), [("", "spec.volumes[1].name", '"host"')]),
        (("assert: '`false`'", "field: pod.spec.containers[0].name"), [("web", "spec.containers[0].name", '"web"')]),
        (
            ("forEach: [c in containers, e in c.env]", "assert: e.value == `null`"),
            [("db", "spec.containers[1].env[0].value", "[redacted]")],
        ),
        ((EACH, "assert: '!(c.env)'"), [("db", "spec.containers[1].env", '[{name: "PASSWORD", value: [redacted]}]')]),
    ],
)
def test_field(lines, expected):
    assert [(each.container, each.field, each.found) for each in findings(*lines)] == expected


def test_each_item_of_a_list_that_must_be_empty_is_a_finding():
    found = findings("assert: \"!(containers[?!contains(image, '@')])\"")
    assert [(each.container, each.field) for each in found] == [
        ("setup", "spec.initContainers[0]"),
        ("db", "spec.containers[1]"),
    ]


def test_an_error_on_one_item_names_it_and_hides_no_other():
    found = findings(EACH, "assert: length(c.ports) == `1`")
    assert [(each.container, each.result) for each in found] == [("setup", "error"), ("web", "fail"), ("db", "error")]


def test_fields_are_found_through_variables_and_templates():
    head = (
        "variables:\n- {name: sc, expression: pod.spec.securityContext}\n- {name: ok, expression: sc.runAsUser > `0`}"
    )
    (finding,) = findings("assert: ok", head=head, subject=deployment(POD))
    assert (finding.field, finding.found) == ("spec.template.spec.securityContext.runAsUser", "0")


def test_message_and_fix():
    message = "message: \"{{ containers[].name }} {{ '{{' }} {{ params.n }} {{ pod.x }}\""
    (finding,) = findings(
        "assert: pod.x", message, "fix: use {{ params.n }}", head="params: {n: 2}".replace("n:", "'n':")
    )
    assert (finding.message, finding.fix) == ("setup, web, db {{ 2 null", "use 2")


@pytest.mark.parametrize("nameless", [{}, {"name": ""}])
def test_a_missing_name_is_not_called_null(nameless):
    subject = POD | {"spec": {"containers": [nameless]}}
    lines = ("forEach: c in containers", "assert: c.image", "message: '{{ c.name }} has {{ c.image }}'")
    (finding,) = findings(*lines, subject=subject)
    assert finding.message == "(no name) has null"


def test_a_broken_message_leaves_the_verdict():
    (finding,) = findings("assert: pod.x", "message: a {{ length(pod.x) }} {{ pod.metadata.name }}")
    assert (finding.result, finding.message) == ("fail", "a ? app")


def test_an_unused_variable_is_not_evaluated():
    assert findings("assert: pod || bad", head="variables: [{name: bad, expression: length(pod.x)}]") == []


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("assert: length(pod.x) > `0`",), "length() needs array or string or object as argument 1, and got null"),
        (
            ("forEach: x in pod.metadata", "assert: x"),
            "forEach needs a list, and got object; items() turns a map into one",
        ),
    ],
)
def test_an_error_counts_under_the_action(lines, message):
    for action in ("Deny", "Warn"):
        (finding,) = findings(*lines, head=f"action: {action}")
        assert (finding.result, finding.action, finding.message) == ("error", action, message)
        assert finding.denies == (action == "Deny")


@pytest.mark.slow
def test_a_rule_that_runs_out_of_budget_spares_the_others():
    big = pod()
    big["spec"]["containers"] = [container(f"c{index}") for index in range(3000)]
    costly = "forEach: c in containers, assert: 'length(containers[?name == root().c.name]) == `1`'"
    loaded = compiled(
        document(f"match: {{kinds: [Pod]}}\naction: Audit\nrules: [{{name: r, {costly}}}]", name="costly"),
        document(
            "match: {kinds: [Pod]}\nrules: [{name: r, forEach: [c in containers, l in items(c.resources)], assert: l}]"
        ),
    )
    decision = decide_on(loaded, big)
    assert [(rule.policy.name, result) for rule, result in decision.results()] == [("costly", "error"), ("p", "pass")]
