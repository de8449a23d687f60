"""`extends` and PolicyException, through the commands that people use."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import eventually, run_admit
from tests.support.objects import PINNED, container, pod

DIGEST = "require-image-digest"


def document(kind, name, **spec):
    return {"apiVersion": "admit.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def exception(match, policies=(DIGEST,), **spec):
    return document("PolicyException", "waiver", policies=list(policies), match=match, **{"reason": "legacy", **spec})


def two_containers(namespace="shop"):
    value = pod(namespace=namespace)
    value["spec"]["containers"] = [container("app", "app:1"), container("proxy", "vendor/proxy:2")]
    return value


def review(value):
    kind, resource = {"group": "", "version": "v1", "kind": "Pod"}, {"group": "", "version": "v1", "resource": "pods"}
    request = {"uid": "1", "operation": "CREATE", "kind": kind, "resource": resource, "object": value, "userInfo": {}}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request | value["metadata"]}


@pytest.fixture
def write(tmp_path):
    def write(name, *documents):
        (tmp_path / name).write_text("\n---\n".join(map(json.dumps, documents)))
        return tmp_path / name

    return write


def check(policies, value):
    """The process, and the policy, result and action of each finding."""
    done = run_admit(
        "check", *(part for p in policies for part in ("-p", p)), "-o", "json", "-", input=json.dumps(value)
    )
    results = json.loads(done.stdout or '{"results": []}')["results"]
    return done, [(result["policy"], result["result"], result["action"]) for result in results]


FAIL = ("ours", "fail", "Deny")
REGISTRIES = "builtin:best-practices/allowed-registries"


@pytest.mark.parametrize(
    ("spec", "status", "findings"),
    [
        pytest.param({"extends": REGISTRIES}, 0, [], id="as-it-is"),
        pytest.param({"extends": REGISTRIES, "params": {"registries": ["quay.io"]}}, 1, [FAIL, FAIL], id="params"),
        pytest.param(
            {"extends": REGISTRIES, "params": {"registries": [], "repositories": ["docker.io/vendor/*"]}},
            1,
            [FAIL],
            id="two-params",
        ),
        pytest.param(
            {"extends": f"builtin:core/{DIGEST}", "action": "Warn"}, 0, [("ours", "fail", "Warn")] * 2, id="action"
        ),
        pytest.param(
            {"extends": "builtin:core", "match": {"namespaces": ["sh*"]}},
            1,
            [(f"ours/{DIGEST}", "fail", "Deny")] * 2,
            id="set",
        ),
        pytest.param({"extends": "builtin:core", "match": {"namespaces": ["bank"]}}, 0, [], id="match"),
        pytest.param({"extends": "builtin:core", "exclude": {"namespaces": ["shop"]}}, 0, [], id="exclude"),
    ],
)
def test_extends(write, spec, status, findings):
    done, found = check([write("ours.yaml", document("Policy", "ours", **spec))], two_containers())
    assert (done.returncode, found) == (status, findings), done.stderr


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        pytest.param({"extends": "builtin:best-practises"}, 'did you mean "builtin:best-practices"?', id="set"),
        pytest.param({"extends": "builtin:allowed-registries"}, f'did you mean "{REGISTRIES}"?', id="policy"),
        pytest.param({"extends": REGISTRIES, "params": {"registry": []}}, 'did you mean "registries"?', id="param"),
        pytest.param({"extends": REGISTRIES, "params": {"registries": "quay.io"}}, "must be of type array", id="type"),
    ],
)
def test_mistakes_in_extends_do_not_load(write, spec, message):
    done, _ = check([write("ours.yaml", document("Policy", "ours", **spec))], pod())
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    ("match", "results"),
    [
        pytest.param({"containers": ["proxy"]}, ["fail", "skip"], id="one-container"),
        pytest.param({"images": ["vendor/*"]}, ["fail", "skip"], id="one-image"),
        pytest.param({"containers": ["app"], "images": ["vendor/*"]}, ["fail", "fail"], id="both-must-hold"),
        pytest.param({"containers": ["proxy"], "namespaces": ["bank"]}, ["fail", "fail"], id="another-namespace"),
        pytest.param({"namespaces": ["shop"]}, ["skip", "skip"], id="whole-pod"),
    ],
)
def test_exception_in_check_and_serve(write, serve, match, results):
    waiver = write("waiver.yaml", exception(match))
    done, found = check(["builtin:core", waiver], two_containers())
    assert (done.returncode, [result for _, result, _ in found]) == (int("fail" in results), results)
    response = serve("-p", "builtin:core", "-p", waiver).review(review(two_containers()))
    message = response.get("status", {}).get("message", "")
    assert response["allowed"] == ("fail" not in results)
    assert [f'container "{name}"' in message for name in ("app", "proxy")] == [each == "fail" for each in results]


def test_an_excepted_container_is_still_held_to_other_policies(write):
    value = two_containers()
    value["spec"]["containers"][0]["image"] = PINNED
    del value["spec"]["containers"][1]["securityContext"]
    done, found = check(["builtin:core", write("waiver.yaml", exception({"containers": ["proxy"]}))], value)
    assert sorted(found) == [(DIGEST, "skip", "Deny"), ("require-run-as-non-root", "fail", "Deny")]
    assert "legacy" in done.stdout


def test_a_container_exception_does_not_cover_the_pods_own_settings(write):
    value = pod()
    value["spec"]["hostPID"] = True
    waiver = write("waiver.yaml", exception({"containers": ["*"]}, ["no-host-namespaces"]))
    assert check(["builtin:pod-security/baseline", waiver], value)[1] == [("no-host-namespaces", "fail", "Deny")]


@pytest.mark.parametrize("name", ["ours", f"ours/{DIGEST}"])
def test_exception_for_an_extended_set(write, name):
    file = write("ours.yaml", document("Policy", "ours", extends="builtin:core"), exception({"images": ["*"]}, [name]))
    done, found = check([file], two_containers())
    assert (done.returncode, found, done.stderr) == (0, [(f"ours/{DIGEST}", "skip", "Deny")] * 2, "")


@pytest.mark.parametrize("reason", [None, "", "  "])
def test_exception_needs_a_reason(write, reason):
    done, _ = check(["builtin:core", write("waiver.yaml", exception({"images": ["*"]}, reason=reason))], pod())
    assert done.returncode == 2
    assert '"reason"' in done.stderr


def suite(waiver, expect, **case):
    cases = [{"name": "case", "object": two_containers(), "expect": expect, **case}]
    return document("Test", "suite", policies=["builtin:core", waiver.name], cases=cases)


@pytest.mark.parametrize(
    ("names", "help"),
    [
        pytest.param({"policies": ["require-image-digests"]}, f'did you mean "{DIGEST}"?', id="policy"),
        pytest.param({"rules": ["image-digests"]}, 'did you mean "image-digest"?', id="rule"),
    ],
)
def test_exception_that_names_nothing_is_reported_and_excuses_nothing(write, serve, names, help):
    waiver = write("waiver.yaml", exception({"images": ["*"]}, **names))
    done, _ = check(["builtin:core", waiver], two_containers())
    assert done.returncode == 1 and help in done.stderr
    tested = run_admit("test", write("suite.yaml", suite(waiver, "fail")))
    assert tested.returncode == 2 and help in tested.stderr
    server = serve("-p", "builtin:core", "-p", waiver)
    assert not server.review(review(two_containers()))["allowed"]
    eventually(lambda: "no loaded" in server.output())


def verdicts(write, waiver, server):
    """Whether serve, check, test and audit let the pod through."""
    policies = ("-p", "builtin:core", "-p", waiver)
    dump = write("dump.yaml", two_containers())
    runs = [
        run_admit("check", *policies, dump),
        run_admit("test", write("suite.yaml", suite(waiver, "skip"))),
        run_admit("audit", *policies, "--from", dump),
    ]
    assert [run.stderr for run in runs if run.returncode > 1 or "Traceback" in run.stderr] == []
    return [server.review(review(two_containers()))["allowed"], *(run.returncode == 0 for run in runs)]


def test_exception_that_has_not_expired_holds_in_every_command(write, serve):
    waiver = write(
        "waiver.yaml", exception({"images": ["*"]}, expires=(datetime.now(UTC) + timedelta(hours=1)).isoformat())
    )
    assert verdicts(write, waiver, serve("-p", "builtin:core", "-p", waiver)) == [True] * 4


def test_exception_expires_without_a_reload(write, serve):
    # On a busy machine the server may start after a near deadline, so the deadline moves out until it does not.
    for seconds in (3, 15, 90):
        expires = datetime.now(UTC) + timedelta(seconds=seconds)
        waiver = write(f"waiver-{seconds}.yaml", exception({"images": ["*"]}, expires=expires.isoformat()))
        server = serve("-p", "builtin:core", "-p", waiver)
        allowed = server.review(review(two_containers()))["allowed"]
        if datetime.now(UTC) < expires:
            break
    assert allowed
    eventually(lambda: not server.review(review(two_containers()))["allowed"], timeout=seconds + 60)
    assert datetime.now(UTC) >= expires
    assert verdicts(write, waiver, server) == [False] * 4


@pytest.mark.parametrize(
    ("expires", "now", "expect"),
    [
        ("2030-06-30", "2030-06-29T23:59:59Z", "skip"),
        ("2030-06-30", "2030-06-30", "fail"),
        ("2030-06-30T12:00:00+02:00", "2030-06-30T09:59:59Z", "skip"),
        ("2030-06-30T12:00:00+02:00", "2030-06-30T10:00:00Z", "fail"),
    ],
)
def test_the_moment_of_expiry_does_not_depend_on_the_time_zone(write, expires, now, expect):
    waiver = write("waiver.yaml", exception({"images": ["*"]}, expires=expires))
    done = run_admit("test", write("suite.yaml", suite(waiver, expect, now=now)), env={"TZ": "NZST-12"})
    assert done.returncode == 0, done.stdout + done.stderr
