"""What a case can say, and that it cannot pass by saying it wrongly."""

import json
from unittest.mock import Mock

import pytest

from tests.support import shared
from webhook.manifests.simulate import supplied

OTHER_TEAM = "set: {metadata.labels.team: bank}"
UNTAGGED = "set: {spec.containers.0.image: app}"
BOTH = "set: {metadata.labels.team: bank, spec.containers.0.image: app}"
SERVICE = "object: {apiVersion: v1, kind: Service, metadata: {name: web}}"
WAIVER = (
    "exceptions: [{apiVersion: admit.dev/v1, kind: PolicyException, metadata: {name: w}, "
    "spec: {policies: [%s], match: {names: [web]}, reason: old, expires: 2030-01-01}}]"
)
PASSING = {
    "pass": "expect: pass",
    "fail": f"{OTHER_TEAM}, expect: fail",
    "by-rule": f"{OTHER_TEAM}, expect: {{known-team: fail, tagged: pass}}",
    "by-policy-and-rule": f"{OTHER_TEAM}, expect: {{team/known-team: fail}}",
    "by-policy": f"{BOTH}, expect: {{team: {{count: 2}}}}",
    "details": f"{OTHER_TEAM}, expect: {{known-team: {{message: bank, field: metadata.labels.team, action: Deny}}}}",
    "a-skipped-rule-beside-a-pass": "set: {metadata.labels.team: café}, expect: pass",
    "skip": "set: {metadata.labels.team: café}, expect: {tagged: skip}",
    "unmatched": f"{SERVICE}, expect: unmatched",
    "error": "set: {spec.containers.0.image: null}, expect: {tagged: error}",
    "params": f"{OTHER_TEAM}, params: {{teams: [bank]}}, expect: pass",
    "brackets": 'set: {"spec.containers[0].image": app}, expect: fail',
    "adding-an-item": "set: {spec.containers.1: {name: b, image: b}}, expect: {tagged: {message: '\"b\"'}}",
    "a-quoted-step": 'set: {metadata.labels."a.b/c": d, metadata.labels."team": bank}, expect: fail',
    "update-from-the-base": f"operation: UPDATE, {OTHER_TEAM}, expect: {{known-team: {{action: Deny}}}}",
    "old-violation": f"setOld: {{metadata.labels.team: bank}}, {OTHER_TEAM}, expect: {{known-team: {{action: Warn}}}}",
    "delete": f"operation: DELETE, {OTHER_TEAM}, expect: unmatched",
    "exception": f"{WAIVER % 'team'}, now: 2029-12-31, {OTHER_TEAM}, expect: skip",
    "expired-exception": f"{WAIVER % 'team'}, now: 2030-01-01, {OTHER_TEAM}, expect: fail",
    "a-newer-field": "allowUnknown: true, set: {spec.newer: 1}, expect: pass",
}
FAILING = {
    "expected-fail": ("expect: fail", "expected fail, got pass"),
    "expected-pass": (f"{OTHER_TEAM}, expect: pass", "team bank is not known"),
    "no-rule-applied": (f"{SERVICE}, expect: pass", "expected pass, got unmatched"),
    "a-skip-is-no-pass": ("set: {metadata.labels.team: café}, expect: {tagged: pass}", "got skip"),
    "an-exception-is-no-pass": (f"{WAIVER % 'team'}, now: 2029-01-01, {OTHER_TEAM}, expect: pass", "got skip"),
    "an-error-is-no-fail": ("set: {spec.containers.0.image: null}, expect: fail", "got error"),
    "a-fail-hides-no-error": (
        "set: {spec.containers.0.image: null, metadata.labels: null}, expect: fail",
        "also got error",
    ),
    "an-unnamed-rule-objects": (f"{BOTH}, expect: {{known-team: fail}}", "team/tagged: not expected to object"),
    "message": (f"{UNTAGGED}, expect: {{tagged: {{message: latest}}}}", 'no finding has "latest" in its message'),
    "field": (f"{UNTAGGED}, expect: {{tagged: {{field: spec}}}}", "no finding has the field spec"),
    "action": (f"{UNTAGGED}, expect: {{tagged: {{action: Warn}}}}", "no finding has the action Warn"),
    "count": (f"{UNTAGGED}, expect: {{tagged: {{count: 2}}}}", "expected 2 findings, got 1"),
    "one-finding-has-it-all": (
        f"{BOTH}, expect: {{team: {{message: no tag, field: metadata.labels.team}}}}",
        "no finding",
    ),
}
MISTAKES = {
    "no-expectation": (OTHER_TEAM, '"expect" is missing'),
    "empty-expectation": ("expect: {}", "must not be empty"),
    "result": ("expect: passed", 'did you mean "pass"?'),
    "key": ("expect: pass, sett: {}", 'did you mean "set"?'),
    "repeated-key": ("expect: fail, expect: pass", "expect"),
    "rule": ("expect: {taged: pass}", 'did you mean "tagged"?'),
    "policy": ("expect: {teams/tagged: unmatched}", 'did you mean "team/tagged"?'),
    "message-of-a-pass": ("expect: {tagged: {result: pass, message: x}}", "no finding to look at"),
    "param": ("params: {team: []}, expect: fail", 'did you mean "teams"?'),
    "type-of-param": ("params: {teams: shop}, expect: pass", "must be of type array"),
    "field": ("set: {spec.hostNetwrk: true}, expect: pass", 'did you mean "hostNetwork"?'),
    "field-of-the-old-object": ("setOld: {spec.hostNetwrk: true}, expect: pass", 'did you mean "hostNetwork"?'),
    "field-of-the-future": ("set: {spec.zzz: true}, expect: pass", "allowUnknown: true"),
    "type-of-field": ("set: {spec.containers: app}, expect: pass", "spec.containers"),
    "removing-nothing": ("set: {metadata.labels.taem: null}, expect: pass", 'did you mean "team"?'),
    "index": ("set: {spec.containers.2.image: a}, expect: pass", "has no item 2"),
    "no-index": ("set: {spec.containers.image: a}, expect: pass", "spec.containers.0.image"),
    "path": ("set: {spec..hostPID: true}, expect: pass", "not a path"),
    "no-kind": ("set: {kind: null}, expect: pass", "has no kind"),
    "file": ("object: pod.yaml, expect: pass", "pod.yaml: no such file"),
    "standard-input": ("object: '-', expect: pass", "no such file"),
    "empty-object": ("object: {}, expect: pass", "not a Kubernetes object"),
    "empty-list": ("object: {apiVersion: v1, kind: List, items: []}, expect: pass", "no object here"),
    "renamed": ("operation: UPDATE, set: {metadata.name: b}, expect: pass", "not the same object"),
    "old-object-of-a-create": ("operation: CREATE, setOld: {spec.hostPID: true}, expect: pass", "is for UPDATE"),
    "connect": ("operation: CONNECT, expect: pass", "needs a subresource"),
    "body": ("body: {a: b}, expect: pass", '"body" needs'),
    "time": ("now: tomorrow, expect: pass", "not a date or a time"),
    "exception-for-nothing": (f"{WAIVER % 'teams'}, expect: pass", 'did you mean "team"?'),
    "no-exception": ("exceptions: [team.yaml], expect: pass", "no PolicyException here"),
}


@pytest.mark.parametrize("case", PASSING.values(), ids=PASSING)
def test_passing_case(project, case):
    project.cases(case)
    done = project.run()
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (0, "1 case: 1 passed."), done.output


@pytest.mark.parametrize(("case", "message"), FAILING.values(), ids=FAILING)
def test_failing_case(project, case, message):
    project.cases(case)
    done = project.run()
    assert done.exit_code == 1 and message in done.stdout, done.output


@pytest.mark.parametrize(("case", "message"), MISTAKES.values(), ids=MISTAKES)
def test_mistake_is_an_error_on_its_line(project, case, message):
    project.cases(case)
    done = project.run()
    assert done.exit_code == 2 and message in done.output, done.output
    assert "team.test.yaml:12:" in done.output


def test_one_case_leaves_nothing_behind_for_the_next(project):
    project.cases(*PASSING.values(), *PASSING.values())
    assert project.run().exit_code == 0


@pytest.mark.parametrize(
    ("kinds", "assertion", "holds", "breaks"),
    [
        (["Pod"], "request.userInfo.username == 'dana'", "user: dana", "user: eve"),
        (["Pod"], "contains(request.userInfo.groups, 'ops')", "groups: [ops]", "user: eve"),
        (["Pod"], "namespaceObject.metadata.labels.a == 'b'", "namespaceLabels: {a: b}", "user: eve"),
        (["Pod"], "now() == `86400`", "now: 1970-01-02", "now: 1970-01-03"),
        (["Pod/exec"], "object.command == ['ls']", "subresource: exec, body: {command: [ls]}", "subresource: exec"),
        (
            ["Pod/eviction"],
            "object.metadata.name == 'web'",
            "subresource: eviction",
            "subresource: eviction, set: {metadata.name: b}",
        ),
    ],
)
def test_setting_reaches_the_rule(project, kinds, assertion, holds, breaks):
    project.rule(kinds, assertion)
    project.cases(f"{holds}, expect: pass", f"{breaks}, expect: fail")
    done = project.run(".", "--min-coverage", "100")
    assert done.exit_code == 0, done.output


@pytest.mark.parametrize(
    ("review", "kind", "case", "part"),
    [
        ("pod-exec-connect", "Pod/exec", "subresource: exec", "object.kind"),
        ("pod-resize-update", "Pod", "subresource: resize", "oldObject.kind"),
        ("deployment-scale", "Deployment/scale", "subresource: scale, object: deployment.yaml", "oldObject.apiVersion"),
    ],
)
def test_subresource_is_sent_as_the_api_server_sends_it(project, review, kind, case, part):
    file = shared("reviews", f"{review}.json")
    real = json.loads(file.read_text())["request"]
    side, key = part.split(".")
    wanted = json.dumps([real["operation"], real["kind"], real["resource"], real["subResource"], real[side][key]])
    project.rule(
        [kind], f"[request.operation, request.kind, request.resource, request.subResource, {part}] == `{wanted}`"
    )
    spec = {"template": {"spec": {"containers": [{"name": "a"}]}}}
    project.write(
        "deployment.yaml", {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": spec}
    )
    project.cases(f"{case}, expect: pass", f"object: {file}, expect: pass")
    done = project.run(".", "--no-lint")
    assert done.exit_code == 0, done.output


def test_every_object_of_a_file_is_held_to_the_expectation(project):
    spec = "spec: {containers: [{name: a, image: 'a:1'}]}"
    pod = "{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {team: %s}}, " + spec + "}"
    project.write("bad/pods.yaml", f"---\n{pod % ('one', 'bank')}\n---\n{pod % ('two', 'shop')}\n")
    project.cases("object: bad/pods.yaml, expect: fail")
    done = project.run()
    assert done.exit_code == 1
    assert "Pod two: expected fail, got pass" in done.stdout and "Pod one" not in done.stdout


def test_a_case_overrides_the_settings_of_its_test(project):
    project.cases("expect: fail", "params: {teams: [shop]}, expect: pass", spec="params: {teams: []}")
    assert project.run().exit_code == 0


def test_a_rule_name_that_two_policies_share_must_be_qualified(project):
    project.write("copy.yaml", (project.folder / "team.yaml").read_text("utf-8").replace("name: team}", "name: copy}"))
    project.cases("expect: {tagged: pass}", spec="policies: [team.yaml, copy.yaml]")
    done = project.run()
    assert done.exit_code == 2 and "write team/tagged or copy/tagged" in done.stdout


def test_a_secrets_value_is_not_printed(project):
    project.rule(["Secret"], "object.data.password == 'x'")
    project.write(
        "secret.yaml",
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"password": "aHVudGVyMg=="}},
    )
    project.cases("object: secret.yaml, expect: pass")
    done = project.run()
    assert done.exit_code == 1 and "aHVudGVyMg" not in done.output


@pytest.mark.parametrize("claim", ["signedBy: [%s]", "attestations: [{signer: %s, predicateType: t}]"])
@pytest.mark.parametrize(("name", "status"), [("release", 0), ("nightly", 0), ("relaese", 2)])
def test_a_signer_is_one_that_a_policy_has(project, claim, name, status):
    def signers(name):
        return [{"name": name, "images": ["ghcr.io/acme/*"], "keyless": {"issuer": "https://a", "subject": "b"}}]

    overrides = [{"match": {"namespaces": ["dev"]}, "params": {"trusted": signers("nightly")}}]
    spec = {"signers": "params.trusted", "params": {"trusted": signers("release")}, "overrides": overrides}
    project.rule(["Pod"], "signed(containers[0].image)", **spec)
    project.cases(f"images: [{{image: 'ghcr.io/acme/web@sha256:{'a' * 64}', {claim % name}}}], expect: fail")
    done = project.run()
    assert done.exit_code == status, done.output
    assert ('did you mean "release"?' in done.output) == ("team.test.yaml:12:" in done.output) == bool(status)


def test_cases_with_one_cluster_decode_it_once_and_others_have_their_own(project, monkeypatch):
    def maps(count):
        items = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"m{i}"}} for i in range(count)]
        return {"apiVersion": "v1", "kind": "List", "items": items}

    project.rule(["Pod"], "length(maps) == `20`", data=[{"name": "maps", "kind": "ConfigMap"}])
    project.write("twenty.json", maps(20))
    project.write("three.json", maps(3))
    project.cases(*["expect: pass", "cluster: [three.json], expect: fail"] * 5, spec="cluster: [twenty.json]")
    monkeypatch.setattr(supplied, "with_defaults", decode := Mock(wraps=supplied.with_defaults))
    result = project.run()
    assert result.exit_code == 0, result.output
    assert decode.call_count == 23
