"""An old violation does not block other changes, and never excuses a new one."""

import copy

import pytest

from tests.policy.deciding import compiled, decide_on, deployment, document
from tests.policy.test_differential import served
from tests.support.objects import PINNED, container, pod
from webhook.server.router import Router

OLD = pod(image="nginx:1", labels={"team": "a"}, finalizers=["x"])
DIGEST = compiled(builtin=["builtin:core/require-image-digest"])


def changed(subject, path, value):
    subject = node = copy.deepcopy(subject)
    *parents, last = [int(step) if step.isdigit() else step for step in path.split(".")]
    for step in parents:
        node = node[step]
    node[last] = value
    return subject


def actions(loaded, new, old, **options):
    return [finding.action for finding in decide_on(loaded, new, old, **options).findings if finding.result != "skip"]


@pytest.mark.parametrize(
    ("old", "path", "value", "expected"),
    [
        pytest.param(OLD, "metadata.labels.team", "b", ["Warn"], id="label"),
        pytest.param(OLD, "metadata.finalizers", [], ["Warn"], id="finalizer"),
        pytest.param(OLD, "spec.containers.0.image", "nginx:2", ["Deny"], id="another-bad-image"),
        pytest.param(OLD, "spec.ephemeralContainers", [container("debug", "nginx:1")], ["Warn", "Deny"], id="copy"),
        pytest.param(OLD, "spec.initContainers", [container("first")], ["Warn"], id="moved-down"),
        pytest.param(deployment(OLD), "spec.replicas", 3, ["Warn"], id="replicas"),
        pytest.param(deployment(OLD), "spec.template.metadata.labels.team", "b", ["Deny"], id="template"),
    ],
)
def test_core(old, path, value, expected):
    assert actions(DIGEST, changed(old, path, value), old) == expected


def policy(*lines, match="", head=""):
    rule = "".join(f"\n    {line}" for line in lines)
    return compiled(document(f"match: {{kinds: [Pod, Deployment]{match}}}\n{head}\nrules:\n  - name: r{rule}"))


OWNER = "assert: object.metadata.labels.owner"
TEAM_B = changed(OLD, "metadata.labels.team", "b")


@pytest.mark.parametrize(
    ("loaded", "expected"),
    [
        pytest.param(policy(OWNER), "Warn", id="plain"),
        pytest.param(policy(OWNER, head="existingViolations: Deny"), "Deny", id="opted-out"),
        pytest.param(policy(OWNER, match=", operations: [UPDATE]"), "Deny", id="only-updates"),
        pytest.param(policy("when: request.operation == 'UPDATE'", OWNER), "Deny", id="when-update"),
        pytest.param(policy(OWNER, match=", selector: {matchLabels: {team: b}}"), "Deny", id="newly-selected"),
        pytest.param(policy(OWNER + " || request.userInfo.username == 'admin'"), "Deny", id="by-user"),
        pytest.param(policy("assert: '`false`'"), "Deny", id="freeze"),
        pytest.param(policy("assert: object.metadata.labels == oldObject.metadata.labels"), "Deny", id="immutable"),
        pytest.param(policy(OWNER + " && object.metadata.labels.team == 'a'"), "Deny", id="second-half"),
        pytest.param(policy("assert: length(object.x) > `0`"), "Deny", id="error"),
        pytest.param(
            policy("assert: length(containers[?name == root().object.metadata.labels.team]) > `0`"),
            "Deny",
            id="value-read-in-a-filter",
        ),
    ],
)
def test_what_counts_as_the_same_violation(loaded, expected):
    assert actions(loaded, TEAM_B, OLD, user="dev") == [expected]


def test_a_rule_about_the_controller_itself_ignores_its_template():
    old = deployment(OLD)
    assert actions(policy(OWNER), changed(old, "spec.template.spec.containers.0.image", "x"), old) == ["Warn"]


@pytest.mark.parametrize("assertion", ["assert: length(object.x) > `0`", "assert: object.metadata == `{}`"])
def test_a_terminating_object_can_always_lose_its_finalizers_but_not_change(assertion):
    old = changed(OLD, "metadata.deletionTimestamp", "2027-01-01T00:00:00Z")
    released = changed(old, "metadata.finalizers", [])
    assert actions(policy(assertion), released, old) == ["Warn"]
    assert actions(policy(assertion), changed(released, "metadata.labels.team", "b"), old) == ["Deny"]


def test_an_old_violation_that_an_exception_covered_is_not_an_excuse():
    spec = "policies: [require-image-digest]\nreason: x\nmatch: {selector: {matchLabels: {team: a}}}"
    loaded = compiled(document(spec, kind="PolicyException"), builtin=["builtin:core/require-image-digest"])
    assert actions(loaded, TEAM_B, OLD) == ["Deny"]


def with_containers(**settings):
    made = pod(labels={"team": "a"})
    made["spec"]["containers"] = [{**container(name), **more} for name, more in settings.items()]
    return made


LABELS = "object.metadata.labels"
TTY = with_containers(a={"tty": True}, b={"tty": True}, c={"image": "bad"})
BAD_IMAGE = ("spec.containers.2.image", "worse")
UNPINNED = "!contains(image, '@')"
NO_TTY = 'assert: "!(containers[?tty])"'


@pytest.mark.parametrize(
    "lines",
    [
        (f"assert: contains(keys({LABELS}), 'owner')",),
        (f"assert: length(difference(['owner', 'app'], keys({LABELS} || `{{}}`))) == `0`",),
        (f"assert: \"label_match({{owner: 'x'}}, {LABELS})\"",),
        (f"assert: keys({LABELS})[?starts_with(@, 'owner')]",),
        (f"assert: \"!(items({LABELS})[?key == 'team'])\"",),
        (f"assert: {LABELS}.owner && {LABELS}.tier",),
        (f"assert: {LABELS}.owner && {LABELS}.tier != 'x'",),
        ("forEach: k in ['owner']", f"assert: contains(keys({LABELS}), k)"),
        ("when: containers[0].tty", "assert: '`false`'"),
        (f"when: {LABELS}", OWNER),
    ],
)
def test_other_labels_stay_editable(lines):
    assert actions(policy(*lines), changed(TTY, "metadata.labels.tier", "web"), TTY) == ["Warn"]


@pytest.mark.parametrize(
    "chosen",
    [
        "if(object.kind == 'Pod', object, object.spec.template)",
        "(object.spec.template || object)",
        "(object.kind == 'Pod' && object || object.spec.template)",
        "not_null(object.spec.template, object)",
    ],
)
@pytest.mark.parametrize(
    "lines",
    [
        ("assert: \"CHOSEN.metadata.labels.team == 'ours'\"",),
        ("assert: chosen.metadata.labels.team == 'ours'",),
        ("assert: lookup(chosen, 'metadata').labels.team == 'ours'",),
        ("forEach: each in [chosen]", "assert: each.metadata.labels.team == 'ours'"),
    ],
)
def test_only_the_field_that_is_read_counts_of_an_object_that_is_chosen(chosen, lines):
    variables = f'variables: [{{name: chosen, expression: "{chosen}"}}]'
    loaded = policy(*(line.replace("CHOSEN", chosen) for line in lines), head=variables)
    assert actions(loaded, changed(OLD, "metadata.labels.tier", "web"), OLD) == ["Warn"]
    assert actions(loaded, TEAM_B, OLD) == ["Deny"]


@pytest.mark.parametrize(
    ("lines", "edit", "expected"),
    [
        pytest.param((NO_TTY,), ("spec.containers.0.tty", False), ["Warn"], id="one-of-two-mended"),
        pytest.param((NO_TTY,), ("spec.containers.2.tty", True), ["Warn", "Warn", "Deny"], id="a-third"),
        pytest.param((f'assert: "!(containers[?{UNPINNED}].name)"',), BAD_IMAGE, ["Deny"], id="only-names"),
        pytest.param(
            (f"forEach: n in containers[?{UNPINNED}].name", "assert: n == 'a'"), BAD_IMAGE, ["Deny"], id="loop-names"
        ),
        pytest.param(
            (f"forEach: c in containers[?{UNPINNED}]", "assert: c.name == 'a'"), BAD_IMAGE, ["Deny"], id="loop-filter"
        ),
        pytest.param(
            (f"forEach: l in (items({LABELS}) | [?value != 'x'])", "assert: l.key == 'x'"),
            ("metadata.labels.team", "b"),
            ["Deny"],
            id="loop-filter-after-a-pipe",
        ),
        pytest.param(
            ("forEach: c in containers", "when: length(c.image) < `9`", "assert: c.name == 'a'"),
            BAD_IMAGE,
            ["Deny"],
            id="when",
        ),
        pytest.param(
            ("assert: \"!contains(containers[].image, 'bad')\"",),
            ("spec.containers.0.image", "bad"),
            ["Deny"],
            id="two",
        ),
        pytest.param(
            (f"forEach: l in items({LABELS})", "assert: l.value != 'a'"),
            ("metadata.labels", {"other": "a"}),
            ["Deny"],
            id="another-key",
        ),
        pytest.param(
            (f"assert: \"label_match({{team: 'x'}}, {LABELS})\"",), ("metadata.labels.team", "b"), ["Deny"], id="label"
        ),
        pytest.param(
            ("forEach: n in ['app']", "assert: request.name != n"), ("metadata.labels.team", "b"), ["Deny"], id="freeze"
        ),
    ],
)
def test_an_old_violation_excuses_only_itself(lines, edit, expected):
    assert actions(policy(*lines), changed(TTY, *edit), TTY) == expected


def test_an_old_wildcard_does_not_excuse_one_on_other_resources():
    loaded = compiled(builtin=["builtin:best-practices/no-wildcard-rbac"])
    old = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "r"}}
    old["rules"] = [{"apiGroups": [""], "resources": ["events"], "verbs": ["*"]}]
    assert actions(loaded, changed(old, "metadata.labels", {"a": "b"}), old, user="dev") == ["Warn"]
    assert actions(loaded, changed(old, "rules.0.resources", ["secrets"]), old, user="dev") == ["Deny"]


@pytest.mark.parametrize("subresource", ["ephemeralcontainers", "resize"])
def test_through_a_subresource(subresource):
    new = changed(OLD, "spec.ephemeralContainers", [container("good"), container("bad", "nginx:1")])
    assert actions(DIGEST, new, OLD, subresource=subresource) == ["Warn", "Deny"]


def test_a_rule_on_finalizers_is_not_lifted_by_removing_them():
    old = changed(OLD, "metadata.deletionTimestamp", "2027-01-01T00:00:00Z")
    loaded = policy(f"{OWNER} && object.metadata.finalizers")
    assert actions(loaded, changed(old, "metadata.finalizers", []), old) == ["Deny"]


def test_a_costly_audit_rule_does_not_turn_the_update_rule_off():
    old = with_containers(**{f"c{index}": {} for index in range(2300)})
    rule = "{name: r, forEach: [c in containers, d in containers], assert: '`true`'}"
    costly = document(f"match: {{kinds: [Pod]}}\naction: Audit\nrules: [{rule}]", name="costly")
    loaded = compiled(costly, document(f"match: {{kinds: [Pod]}}\nrules: [{{name: r, {OWNER}}}]"))
    assert actions(loaded, changed(old, "metadata.labels.team", "b"), old) == ["Audit", "Warn"]


@pytest.mark.parametrize(
    "lines",
    [
        ('assert: "!(containers[?tty].name)"',),
        ("forEach: n in containers[?tty].name", "assert: n == 'a'"),
        ("forEach: c in containers", "assert: c.stdin || length(containers) < `9`"),
    ],
)
@pytest.mark.slow
def test_thousands_of_old_violations_stay_within_the_budget(lines):
    old = with_containers(**{f"c{index}": {"tty": True} for index in range(3000)})
    assert actions(policy(*lines), changed(old, "metadata.labels.team", "b"), old) == ["Warn"] * 3000


@pytest.mark.parametrize(
    ("assertion", "expected"),
    [
        ("lookup(params.m, p.name)", "Deny"),
        ("lookup(params.m, p.name).ok", "Deny"),
        ("intersection(params.l, [p.name])", "Deny"),
        ("intersection([p.name], params.l)", "Deny"),
        ("!difference(params.l, object.spec.ports[].name)", "Deny"),
        ("contains(object.spec.ports[].name, 'good')", "Deny"),
        ("object.spec.ports[?name == 'good']", "Deny"),
        ("!contains(object.spec.ports[].name, 'first')", "Warn"),
        ("!intersection(['first'], object.spec.ports[].name)", "Warn"),
    ],
)
def test_a_value_that_a_search_hides_is_compared_unless_only_hits_fail(assertion, expected):
    head = "params: {m: {good: {ok: 1}}, l: [good]}\nvariables: [{name: p, expression: 'object.spec.ports[1]'}]"
    loaded = compiled(document(f'match: {{kinds: [Service]}}\n{head}\nrules: [{{name: r, assert: "{assertion}"}}]'))
    old = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s", "labels": {}}}
    old["spec"] = {"ports": [{"name": "first"}, {"name": "bad"}]}
    assert actions(loaded, changed(old, "spec.ports.1.name", "worse"), old) == [expected]
    assert actions(loaded, changed(old, "metadata.labels.team", "b"), old) == ["Warn"]


def test_a_when_on_the_change_is_not_met_by_the_old_object():
    ticket = "assert: object.metadata.annotations.ticket"
    loaded = policy(f"when: {LABELS}.team != oldObject.metadata.labels.team", ticket)
    assert actions(loaded, OLD, changed(OLD, "metadata.annotations", {"ticket": "1"})) == []
    assert actions(loaded, TEAM_B, OLD) == ["Deny"]


def test_a_when_on_what_the_old_object_lacks_leaves_it_editable():
    assert actions(policy("when: oldObject.metadata.deletionTimestamp == `null`", OWNER), TEAM_B, OLD) == ["Warn"]


BASELINE = compiled(builtin=["builtin:core", "builtin:pod-security/baseline"])
DEBUG = ("spec.ephemeralContainers", [container("debug")])
REPINNED = PINNED.replace("app@", "other@")
TWO = with_containers(a={}, b={})
PRIVILEGED = ("spec.containers.0.securityContext.privileged", True)


@pytest.mark.parametrize(
    ("fault", "edit", "expected"),
    [
        pytest.param(("spec.hostPID", True), DEBUG, "Deny", id="debug-host-pid"),
        pytest.param(("spec.volumes", [{"name": "h", "hostPath": {"path": "/"}}]), DEBUG, "Deny", id="debug-host-path"),
        pytest.param(("spec.hostPID", True), ("spec.containers.1.image", REPINNED), "Deny", id="image-host-pid"),
        pytest.param(PRIVILEGED, ("spec.containers.0.image", REPINNED), "Deny", id="its-own-image"),
        pytest.param(PRIVILEGED, ("spec.containers.1.image", REPINNED), "Warn", id="another-image"),
        pytest.param(("spec.containers.0.resources.limits", {"cpu": "1"}), DEBUG, "Warn", id="debug-no-limits"),
        pytest.param(("spec.hostPID", True), ("metadata.labels.team", "b"), "Warn", id="no-new-code"),
    ],
)
def test_new_code_in_a_pod(fault, edit, expected):
    old = changed(TWO, *fault)
    new, subresource = changed(old, *edit), "ephemeralcontainers" if edit is DEBUG else ""
    assert actions(BASELINE, new, old, subresource=subresource) == [expected]
    assert served(Router(BASELINE.policies), new, old).allowed == (expected == "Warn")


def test_new_code_ends_the_excuse_of_a_finding_on_two_containers():
    loaded = policy("assert: pod.spec.containers[0].tty || pod.spec.containers[1].tty")
    assert actions(loaded, changed(TWO, "spec.containers.1.image", REPINNED), TWO) == ["Deny"]
