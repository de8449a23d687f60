"""What /validate answers, logs and counts, over TLS."""

import base64
import json
import os
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import Server, shared_files
from tests.support.objects import container, pod, policy, review_of
from webhook.documents import dump_yaml

ALL = ["require-image-digest", "require-resource-limits", "require-run-as-non-root"]
DENIED = {
    **dict.fromkeys(("cronjob-create", "daemonset-create", "pod-create-dry-run", "pod-create-noncompliant"), ALL),
    "statefulset-create-real-nova-scheduler": ALL,
    "deployment-update-image": ["require-image-digest"],
    "pod-ephemeralcontainers-update": ["require-image-digest"],
}


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("core")) as server:
        yield server


def serving(serve, tmp_path, *policies, args=()):
    (tmp_path / "policies.yaml").write_text("---\n".join(map(dump_yaml, policies)))
    return serve("-p", tmp_path / "policies.yaml", *args)


def logged(server, event):
    return server.wait_until(lambda: server.events(event))


def denying(response):
    return sorted(set(re.findall(r"^- ([\w-]+):", response.get("status", {}).get("message", ""), re.MULTILINE)))


@pytest.mark.parametrize("file", shared_files("reviews/*.json"))
def test_captured_review(core, file):
    response = core.review(file.read_bytes())
    assert response["uid"] == json.loads(file.read_bytes())["request"]["uid"]
    assert denying(response) == DENIED.get(file.stem, [])
    assert response["allowed"] == (file.stem not in DENIED)


@pytest.mark.slow
def test_a_denial_its_log_line_and_its_metrics(serve):
    server = serve()
    assert server.review(review_of(pod())) == {"uid": "1", "allowed": True}
    assert server.review(review_of(pod(image="nginx")))["status"] == {
        "code": 403,
        "reason": "Forbidden",
        "message": 'require-image-digest: the image of container "app" is not pinned to a digest\n'
        '- require-image-digest: the image of container "app" is not pinned to a digest\n'
        '    spec.containers[0].image: "nginx"\n'
        "    fix: end the image with @sha256:<digest>, which `crane digest IMAGE` prints",
    }
    (line,) = logged(server, "denied")
    assert (line["kind"], line["namespace"], line["name"], line["user"]) == ("Pod", "default", "app", "tester")
    assert [(each["rule"], each["field"]) for each in line["findings"]] == [
        ("image-digest", "spec.containers[0].image")
    ]
    results = {
        result: server.metric("admit_decisions_total", rule="image-digest", result=result)
        for result in ("pass", "fail")
    }
    assert results == {"pass": 1, "fail": 1}
    assert server.metric("admit_decisions_total", rule="run-as-non-root", result="pass") == 2
    assert server.metric("admit_requests_total", outcome="denied") == 1
    assert server.metric("admit_request_duration_seconds_count") == 2


@pytest.mark.parametrize(
    ("mode", "denied", "warned", "audited"),
    [
        ("enforce", ["deny"], ["warn"], ["audit"]),
        ("warn", [], ["deny", "warn"], ["audit"]),
        ("audit", [], [], ["deny", "warn", "audit"]),
    ],
)
@pytest.mark.slow
def test_a_mode_only_softens(serve, tmp_path, mode, denied, warned, audited):
    policies = [policy(action.lower(), ["Pod"], action=action) for action in ("Deny", "Warn", "Audit")]
    response = serving(serve, tmp_path, *policies, args=("--mode", mode)).review(review_of(pod()))
    assert (response["allowed"], denying(response)) == (not denied, denied)
    assert [warning.partition(":")[0] for warning in response.get("warnings", [])] == warned
    assert [each["policy"] for each in json.loads(response["auditAnnotations"]["violations"])] == audited


@pytest.mark.slow
def test_many_and_hostile_findings_stay_within_what_the_api_server_passes_on(serve, tmp_path):
    names = [f"c{index}\n\x1b[31m\u202e\x9b" for index in range(500)]
    subject = {**pod(), "spec": {"containers": [container(name, "x\r\n") for name in names]}}
    extend = {**policy("warned", []), "spec": {"extends": "builtin:core/require-image-digest", "action": "Warn"}}
    response = serving(serve, tmp_path, extend, args=("-p", "builtin:core")).review(review_of(subject))
    *warnings, more = response["warnings"]
    assert all(each.isprintable() and len(each) <= 256 for each in warnings)
    assert sum(map(len, response["warnings"])) <= 4096
    assert more == f"and {500 - len(warnings)} more, from warned"
    lines = response["status"]["message"].split("\n")
    assert all(line.isprintable() for line in lines)
    assert (lines[0][lines[0].rindex("(") :], len(lines), lines[-1]) == (
        "(and 499 more, from require-image-digest)",
        302,
        "and 400 more, from require-image-digest",
    )


@pytest.mark.slow
def test_a_rule_that_raises_is_an_error_under_its_action(serve, tmp_path):
    broken = [
        policy(action.lower(), [kind], "length(object.x)", action=action)
        for action, kind in (("Deny", "Pod"), ("Warn", "Service"))
    ]
    server = serving(serve, tmp_path, *broken)
    assert 'deny: rule "rule" could not be evaluated: length()' in server.review(review_of(pod()))["status"]["message"]
    response = server.review(review_of({**pod(), "kind": "Service"}))
    assert (response["allowed"], "could not be evaluated" in response["warnings"][0]) == (True, True)
    assert server.metric("admit_decisions_total", result="error") == 2


def without(key):
    review = review_of(pod())
    del review["request"][key]
    return review


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (b"", "truncated"),
        (b"{not json", "malformed"),
        (b"[]", "Expected `object`, got `array`"),
        (b'{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}', "`request`"),
        ({**review_of(pod()), "apiVersion": "admission.k8s.io/v1beta1"}, "apiVersion"),
        (without("uid"), "`uid`"),
        (without("operation"), "`operation`"),
        (without("object"), "a CREATE needs a map in `$.request.object`"),
        (json.dumps(review_of(pod())).encode().replace(b"registry", b"\xff"), "UTF-8"),
    ],
)
def test_a_malformed_review_gets_a_400_that_says_why(core, body, why):
    answer = core.request("POST", "/validate", body)
    assert (answer.status, why in answer.text) == (400, True), answer.text


@pytest.mark.slow
def test_secret_data_reaches_no_answer_log_or_metric(serve, tmp_path):
    encoded = base64.b64encode(b"hunter2").decode()
    rules = [
        {"name": "a", "assert": "!(object.data.key)", "message": "{{ base64_decode(object.data.key) }}"},
        {"name": "b", "forEach": "e in items(object.data)", "assert": "!e", "fix": "{{ e.value }}"},
        {"name": "c", "assert": "object.x", "message": "{{ object.metadata }} {{ request }}"},
        {"name": "d", "assert": "lookup(object.metadata.labels, object.data.key)"},
        {"name": "e", "assert": "regex_match(join('', ['(', object.data.key]), '')"},
        {"name": "f", "assert": "object.x", "message": "{{ object.metadata.name }} is shown"},
    ]
    policies = [policy(action.lower(), ["Secret"], action=action, rules=rules) for action in ("Deny", "Warn", "Audit")]
    server = serving(serve, tmp_path, *policies)
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": encoded}
    secret = {"kind": "Secret", "metadata": {"name": "db", "annotations": annotations}, "data": {"key": encoded}}
    response = json.dumps(server.review(review_of(secret)))
    assert len(logged(server, "denied")[0]["findings"]) == 18
    everything = response + server.output() + server.request("GET", "/metrics").text
    assert "db is shown" in response
    assert "hunter2" not in everything
    assert encoded not in everything


JUNK = st.sampled_from([None, True, 0, 1e300, "", "x", [], [[]], [1], {}, {"a": None}, "\0...", {"\0...": 1}])


def paths(value, at=()):
    for key, child in value.items() if type(value) is dict else enumerate(value) if type(value) is list else ():
        yield (*at, key)
        yield from paths(child, (*at, key))


VIOLATOR = review_of(pod(image="nginx"))
# Changing these makes it a review of something else, or of a pod with no containers.
SUBJECT = [("request", "kind"), ("request", "resource")]
SPEC = ("request", "object", "spec", "containers")


@settings(
    derandomize=True,
    max_examples=int(os.environ.get("ADMIT_FUZZ_EXAMPLES", 300)),
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(st.tuples(st.sampled_from(list(paths(VIOLATOR))), JUNK), min_size=1, max_size=3))
@pytest.mark.slow
def test_no_damage_to_a_review_crashes_the_server_or_admits_the_violation(core, changes):
    review = json.loads(json.dumps(VIOLATOR))
    for path, junk in sorted(changes, key=lambda change: -len(change[0])):
        holder = review
        for step in path[:-1]:
            holder = holder[step]
        holder[path[-1]] = junk
    answer = core.request("POST", "/validate", review)
    assert answer.status in (200, 400)
    assert "Admit failed" not in answer.text
    if answer.status == 200 and not any(path[:2] in SUBJECT or path == SPEC[: len(path)] for path, _ in changes):
        assert answer.json["response"]["allowed"] is False
