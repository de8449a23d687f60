"""What a user is told of `imageRegistryCredentials`, which Admit does not read."""

import json

import pytest

from tests.kyverno.build import condition, deny, policy, rule
from tests.kyverno.images.build import among, enforcing, key, running
from tests.kyverno.images.test_rule import DIGEST, OURS, SIGNED, findings
from tests.support import run_admit
from tests.support.mutation import write
from tests.support.registry import Mock

BOTH = {"imageRegistryCredentials": {"secrets": ["regcred", "other"], "providers": ["amazon"]}}
ADVICE = ("(regcred, other)", "registries.pullSecrets", "(amazon)", "registries.credentialHelpers")


def reading(reference, credentials):
    context = [{"name": "data", "imageRegistry": {"reference": reference, **credentials}}]
    loop = {"list": "['a']", "context": context, **deny(condition("{{ data.registry }}", "Equals", ""))}
    return policy(rule({"foreach": [loop]}, ["Pod"]), name="reading", validationFailureAction="Enforce")


def test_a_refusal_names_the_credentials_and_the_values_to_set(tmp_path):
    with Mock(lambda asked: (401, {"WWW-Authenticate": 'Basic realm="test"'}, b"")) as private:
        check = {"imageReferences": [f"{private.host}/*"], "attestors": among(key(OURS)), **BOTH}
        tag = f"{private.host}/app:1"
        policies = write(tmp_path, enforcing(check), reading(tag, BOTH))
        pods = running(tag, name="tag"), running(f"{tag}@{DIGEST}", name="digest")
        command = "check", write(tmp_path, *pods, name="pods.yaml"), "-p", policies, "--registry", "-o", "json"
        refused = run_admit(*command, env={"DOCKER_CONFIG": str(tmp_path)})
        messages = [line for line in refused.stdout.split('"message"') if "not allowed to pull" in line]
        assert [all(part in each for part in ADVICE) for each in messages] == [True] * 4, refused.stdout


def test_another_failure_is_not_blamed_on_credentials():
    (finding,) = findings(enforcing(SIGNED | BOTH), running(f"reg.test/down@{DIGEST}"))
    assert finding.message.endswith("could not reach reg.test")


def linted(folder, *policies):
    done = run_admit("lint", "-o", "json", write(folder, *policies))
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)["problems"]


@pytest.mark.parametrize("only", [enforcing(SIGNED | BOTH), reading("reg.test/app", BOTH)], ids=["verify", "context"])
def test_lint_says_what_to_set(only, tmp_path):
    (problem,) = linted(tmp_path, only)
    assert problem["level"] == "warning"
    assert [part for part in ADVICE if part not in problem["help"]] == []


def test_lint_is_silent_where_there_is_nothing_to_do(tmp_path):
    empty = {"imageReferences": ["*"], "attestors": among(key(OURS)), "imageRegistryCredentials": {"secrets": None}}
    done = enforcing(SIGNED | BOTH, name="done")
    done["metadata"]["annotations"] = {"admit.dev/lint-ignore": "unsupported=imageRegistryCredentials"}
    assert linted(tmp_path, enforcing(empty), done) == []
