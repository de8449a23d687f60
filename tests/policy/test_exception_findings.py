"""An exception's `findings`, as people write them."""

import pytest

from tests.audit.violators import HOST_PATHS, NO_HOST_PATH, kyverno, mounting, native, role
from tests.policy.deciding import compiled, decide_on, deployment, document
from tests.support import run_admit
from tests.support.objects import pod, review_of
from webhook.base.data import Unknown
from webhook.base.errors import InputError
from webhook.documents import dump_yaml
from webhook.engine import offences
from webhook.engine.decide import decide
from webhook.engine.exceptions import Search
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.manifests.simulate.lookups import OfflineLookups

LOGS = "{field: spec.volumes.hostPath, value: {path: /var/log}}"


def exception(*findings, policy="no-host-path-volumes", name="e", more=""):
    spec = f"policies: [{policy}]\nreason: why\nmatch: {{findings: [{', '.join(findings)}], {more}}}"
    return document(spec, name, "PolicyException")


def mounted(*paths, **metadata):
    made = pod(namespace="shop", **metadata)
    made["spec"] |= mounting(*paths)
    return made


def results(decision):
    return [each.result for each in decision.findings]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (LOGS, ["skip", "fail"]),
        ("{field: spec.volumes.hostPath, item: {name: root}}", ["fail", "skip"]),
        ("{field: spec.template.spec.volumes.hostPath}", ["skip", "skip"]),
        ("{field: 'spec.\"volumes\".hostPath', item: {hostPath: {path: /}}}", ["fail", "skip"]),
        ("{field: spec.volumes.hostPath, item: {name: root}, value: {path: /var/log}}", ["fail", "fail"]),
        ("{field: spec.volumes.hostPath, value: {path: '/*'}}", ["fail", "fail"]),
        ("{field: spec.volumes.hostPath, unset: true}", ["fail", "fail"]),
        ("{field: spec.volumes}", ["fail", "fail"]),
    ],
)
def test_an_entry_covers_what_fits_all_of_it(entry, expected):
    loaded, subject = compiled(exception(entry), builtin=[HOST_PATHS]), mounted("logs=/var/log", "root=/")
    assert results(decide_on(loaded, subject)) == results(decide_on(loaded, deployment(subject))) == expected


def test_a_narrow_exception_does_not_hide_a_later_one():
    later = exception("{field: spec.volumes.hostPath, item: {name: root}}", name="f")
    loaded = compiled(exception(LOGS), later, builtin=[HOST_PATHS])
    assert [each.exception for each in decide_on(loaded, mounted("logs=/var/log", "root=/")).findings] == ["e", "f"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("", "must not be empty"),
        ("{field: }", '"field" is blank'),
        ("{field: a, value: }", '"value" is blank'),
        ("{field: a, item: {name: }}", '"name" is blank'),
        ("{field: a, item: {}}", '"item" names no field'),
        ("{field: a, value: {}}", '"value" names no field'),
        ("{field: a, value: 1, unset: true}", 'has no "value"'),
        ("{field: 'spec.volumes[0].hostPath'}", "leave out list positions"),
        ("{field: spec.volumes.0.hostPath}", "is not a field"),
        ("{field: metadata.labels.example.com/team}", "is not a field"),
    ],
)
def test_mistakes_are_refused(entry, message):
    with pytest.raises(InputError) as raised:
        compiled(exception(entry), builtin=[HOST_PATHS])
    assert message in str(raised.value.problems[0])


def test_an_update_may_keep_an_excepted_violation_but_not_change_it():
    loaded, old = compiled(exception(LOGS), builtin=[HOST_PATHS]), mounted("logs=/var/log", "old=/opt")
    kept = decide_on(loaded, mounted("logs=/var/log", "old=/opt", labels={"a": "b"}), old)
    assert [(each.result, each.existing) for each in kept.findings] == [("skip", False), ("fail", True)]
    assert not decide_on(loaded, mounted("logs=/", "old=/opt"), old).allowed


def test_the_server_sees_the_items_of_an_old_object_whole(serve, tmp_path):
    """Or it would miss that the old violation was excepted, and excuse an update that leaves the exception."""
    verbs = native("!contains(grant.verbs, '*')", ["Role"], forEach="grant in object.rules")
    entry = "{field: rules.verbs, item: {resources: [pods]}}"
    (tmp_path / "p.yaml").write_text(
        f"{dump_yaml(verbs)}---\n{exception(entry, policy='p', more='selector: {matchLabels: {a: b}}')}"
    )
    server, old = serve("-p", tmp_path / "p.yaml"), role("pods")
    old["metadata"]["labels"] = {"a": "b"}

    def allowed(new):
        review = review_of(new, "shop")
        review["request"] |= {"operation": "UPDATE", "oldObject": old}
        for key in ("kind", "resource"):
            review["request"][key]["group"] = "rbac.authorization.k8s.io"
        return server.review(review)["allowed"]

    assert (allowed(old), allowed(role("pods"))) == (True, False)


def decide_partial(loaded, subject):
    request = Request(Target.of("v1", "Pod"), subject, None, "shop", "app", OfflineLookups(), partial=True)
    return results(decide(loaded.policies, request))


@pytest.mark.parametrize(
    "rules", [native("!(v.hostPath)", forEach="v in pod.spec.volumes"), kyverno(pattern=NO_HOST_PATH)]
)
@pytest.mark.parametrize(("path", "expected"), [("/var/log", "unknown"), ("/", "fail")])
def test_an_unknown_item_leaves_it_open(rules, path, expected):
    entry = "{field: spec.volumes.hostPath, item: {name: logs}, value: {path: /var/log}}"
    loaded = compiled(dump_yaml(rules), exception(entry, policy=rules["metadata"]["name"]))
    subject = mounted(f"logs={path}")
    subject["spec"]["volumes"][0]["name"] = Unknown(("spec", "volumes", 0, "name"), "render it")
    assert decide_partial(loaded, subject) == [expected]


@pytest.mark.parametrize("operands", [("hostPID", "hostIPC"), ("hostIPC", "hostPID")])
def test_so_does_an_unknown_operand(operands):
    rules = native(" && ".join(f"!(pod.spec.{each})" for each in operands))
    loaded, subject = compiled(dump_yaml(rules), exception("{field: spec.hostPID}", policy="p")), mounted()
    subject["spec"] |= {"hostPID": True, "hostIPC": Unknown(("spec", "hostIPC"), "render it")}
    assert decide_partial(loaded, subject) == ["unknown"]


def test_an_expired_exception_is_named_only_for_its_findings():
    loaded = compiled(exception(LOGS) + "  expires: '1970-01-01'\n", builtin=[HOST_PATHS])
    findings = decide_on(loaded, mounted("logs=/var/log", "root=/"), now=1.0).findings
    assert ["renew the exception e" in each.fix for each in findings] == [True, False]


@pytest.mark.parametrize("form", ["value: {path: /v%d}", "item: {name: v%d}, value: {type: Directory}"])
def test_few_of_many_exceptions_are_tried(form):
    many = [exception(f"{{field: spec.volumes.hostPath, {form % n}}}", name=f"e{n}") for n in range(500)]
    policies, subject = compiled(*many, builtin=[HOST_PATHS]).policies, mounted("v321=/v321")
    subject["spec"]["volumes"][0]["hostPath"]["type"] = "Directory"
    request = Request(Target.of("v1", "Pod"), subject, None, "shop", "app", OfflineLookups())
    findings = decide(policies, request).findings
    assert [each.exception for each in findings] == ["e321"]
    assert len(policies.exception_index.find(Search(request, policies.rules, findings))) < 30


def test_offences_are_not_worked_out_for_another_workloads_exception():
    loaded = compiled(exception(LOGS, more="names: [other]"), builtin=[HOST_PATHS])
    request = Request(Target.of("v1", "Pod"), mounted("logs=/var/log"), None, "shop", "app", OfflineLookups())
    assert not decide(loaded.policies, request).allowed
    assert offences._whole_subject not in request.memo


@pytest.mark.slow
def test_a_remedy_leaves_what_is_excepted_and_cures_the_rest(tmp_path):
    rules = native("!(v.hostPath)", forEach="v in pod.spec.volumes", remedy=[{"remove": "v"}])
    (tmp_path / "p.yaml").write_text(f"{dump_yaml(rules)}---\n{exception(LOGS, policy='p')}")
    (tmp_path / "pod.yaml").write_text(dump_yaml(mounted("root=/root", "logs=/var/log")))
    run_admit("fix", "--overwrite", "-p", tmp_path / "p.yaml", tmp_path / "pod.yaml")
    assert (tmp_path / "pod.yaml").read_text() == dump_yaml(mounted("logs=/var/log"))


@pytest.mark.slow
def test_a_remedy_changes_nothing_that_an_excepted_container_would_inherit(tmp_path):
    remedy = [{"set": "pod.spec.securityContext.runAsNonRoot", "value": True}]
    rules = native("pod.spec.securityContext.runAsNonRoot", remedy=remedy)
    narrow = exception("{field: spec.containers.securityContext}", policy="p", more="containers: [app]")
    (tmp_path / "p.yaml").write_text(f"{dump_yaml(rules)}---\n{narrow}")
    subject = mounted()
    del subject["spec"]["containers"][0]["securityContext"]
    (tmp_path / "pod.yaml").write_text(dump_yaml(subject))
    done = run_admit("fix", "-p", tmp_path / "p.yaml", tmp_path / "pod.yaml")
    assert "would inherit the change" in done.stdout + done.stderr


@pytest.mark.slow
def test_lint_finds_a_field_that_no_rule_reads(tmp_path):
    (tmp_path / "e.yaml").write_text(exception(LOGS, "{field: spec.volumes.hostpath}"))
    said = run_admit("lint", tmp_path / "e.yaml").stdout
    assert said.count("no rule of this exception reads") == 1 and "reads spec.volumes.hostpath" in said
