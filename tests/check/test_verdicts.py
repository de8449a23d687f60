"""The shared cases, samples and describe pairs, and agreement with the webhook behind a real API server."""

import json

import pytest

from tests.check.examples import DIGEST, LIMITS, NON_ROOT
from tests.support import Server, eventually, shared, shared_files
from tests.support.objects import definition
from webhook.manifests import load_objects

CORE = (LIMITS, NON_ROOT, DIGEST)


@pytest.mark.parametrize("path", shared_files("cases/*.yaml"))
def test_cases(check, path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.name]
    done = check(path)
    assert (done.verdicts, done.exit_code) == (dict.fromkeys(expected, "fail"), int(bool(expected)))


@pytest.mark.parametrize(
    ("name", "verdicts", "status"),
    [
        ("statefulset-nova-scheduler.txt", ["fail", "fail", "fail"], 1),
        ("deployment-placement-operator.txt", ["pass", "pass", "pass"], 0),
        ("template-kube-scheduler.txt", ["fail", "fail", "unknown"], 1),
        ("describe-pod-senlin.txt", ["fail", "unknown", "pass"], 1),
        ("describe-deployment-capo.txt", ["unknown", "unknown", "fail"], 1),
    ],
)
def test_samples(check, name, verdicts, status):
    done = check(shared("samples", name))
    assert ([done.verdicts.get(policy, "pass") for policy in CORE], done.exit_code) == (verdicts, status)
    assert done.json["summary"]["pass"] >= verdicts.count("pass")


@pytest.mark.parametrize("path", shared_files("describe/*.txt"))
def test_describe_gives_the_verdict_of_the_yaml_or_unknown(check, path):
    def by_object(done):
        results = sorted(done.results, key=lambda result: result["result"] == "fail")
        return {(r["resource"]["kind"], r["resource"]["name"], r["policy"]): r["result"] for r in results}

    described, real = by_object(check(path)), by_object(check(path.with_suffix(".yaml")))
    assert described
    for key in described.keys() | real.keys():
        allowed = {real.get(key, "pass")} | (set() if key[2] == DIGEST else {"unknown"})
        assert described.get(key, "pass") in allowed, key


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.mark.parametrize("path", shared_files("reviews/*.json"))
@pytest.mark.slow
def test_a_review_gets_the_webhook_s_answer(check, server, path):
    allowed = server.review(json.loads(path.read_text()))["allowed"]
    assert check(path).exit_code == (0 if allowed else 1)


@pytest.fixture(scope="module")
def guarded(cluster, server):
    cluster.namespace("shop")
    for manifest in load_objects([shared("cases", "custom-resources-reuse-kind-names.yaml")]):
        group, kind = manifest.value["apiVersion"].partition("/")[0], manifest.value["kind"]
        cluster.create(definition(group, kind, f"{kind.lower()}s"))
        eventually(lambda manifest=manifest: cluster.try_create(manifest.value, dry_run=True).ok)
    everything = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]}
    cluster.register(server, rules=[everything])
    return cluster


@pytest.mark.parametrize("path", shared_files("cases/*.yaml"))
def test_check_agrees_with_the_webhook(check, guarded, path):
    created = guarded.kubectl("create", "--dry-run=server", "-f", path, check=False)
    if path.name == "ephemeral-container-without-limits.yaml":
        assert "cannot be set on create" in created.stderr
        return
    done = check(path)
    assert created.returncode == done.exit_code, created.stderr
    assert {policy for policy in CORE if policy in created.stderr} == done.verdicts.keys()
    for result in done.results:
        assert result["message"] in created.stderr and result["field"] in created.stderr
