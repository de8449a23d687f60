"""`-o exceptions` writes one exception for each workload, which covers just what several separate ones would."""

import itertools
import json
from pathlib import Path

import pytest
import yaml

from tests.audit.objects import audit_dump, controller, parsed, running, stored, write
from tests.support import run_admit
from tests.support.objects import pod, policy

#: For `violators()`, an exception for each set of containers in each workload, and others for its pods.
SEPARATE = Path(__file__).with_name("separate_exceptions.yaml")


def _each_container(name, field):
    return {"name": name, "forEach": "c in containers", "assert": f"!(c.{field})"}


POLICIES = [
    policy("terminals", ["Workload"], rules=[_each_container("tty", "tty"), _each_container("input", "stdin")]),
    policy("sessions", ["Workload"], rules=[_each_container("input", "stdinOnce")]),
    policy("host", ["Workload"], "!(pod.spec.hostPID)"),
]


def having(name, *fields):
    return {"name": name, "image": "app", **dict.fromkeys(fields, True)}


def violators():
    web = running("web", having("a", "tty"), having("b", "stdin"))
    for each in web[1:]:
        each["metadata"]["labels"] = {"app": "web", "pod-template-hash": "7d9c"}
    for each in web[2:]:
        each["spec"]["containers"].append(having("proxy", "tty"))
    database = stored(controller("StatefulSet", "db", having("a", "tty", "stdinOnce"), hostPID=True))
    job = stored(controller("Job", "once", having("a", "tty", "stdin")))
    job["spec"]["template"]["metadata"]["labels"]["batch.kubernetes.io/job-name"] = "once"
    return [*web, database, job]


def lookalikes():
    """Objects that break every rule in every container, and differ from the violators in each way that is matched."""
    containers = [having(name, "tty", "stdin", "stdinOnce") for name in ("a", "b", "proxy", "added")]
    makers = {
        "web": "pod-template-hash",
        "db": "statefulset.kubernetes.io/pod-name",
        "once": "batch.kubernetes.io/job-name",
    }
    kinds = ["Deployment", "ReplicaSet", "StatefulSet", "Job", "Pod"]
    for (base, label), kind, namespace in itertools.product(makers.items(), kinds, ["shop", "other"]):
        sets = [{"app": base, label: base}, {"app": base}, {label: "x"}]
        for name, labels in [
            (base, sets[0]),
            (f"x{base}", sets[0]),
            *((f"{base}-{at}", each) for at, each in enumerate(sets)),
        ]:
            made = pod(name) if kind == "Pod" else controller(kind, name)
            template = made if kind == "Pod" else made["spec"]["template"]
            template["spec"] |= {"containers": containers, "hostPID": True}
            made["metadata"]["labels"] = template["metadata"]["labels"] = labels
            yield stored(made, namespace=namespace)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    policies = write(folder / "policies.yaml", *POLICIES)
    (folder / "exceptions.yaml").write_text(audit_dump(violators(), "-p", policies, "-o", "exceptions").stdout)
    return policies, folder / "exceptions.yaml"


@pytest.mark.slow
def test_one_exception_covers_exactly_what_separate_ones_do(written):
    policies, exceptions = written
    assert len([*yaml.safe_load_all(exceptions.read_text())]) == 3
    assert audit_dump(violators(), "-p", policies, "-p", exceptions).returncode == 0

    def denials(*more):
        report = parsed(audit_dump(lookalikes(), "-p", policies, *more, "-o", "json"))
        return {json.dumps(each) for each in report["results"] if each["result"] != "skip"}

    separate = denials("-p", SEPARATE)
    assert denials("-p", exceptions) == separate
    assert 0 < len(denials() - separate) < len(separate) / 10


def test_the_exception_of_a_deployment_is_short():
    text = audit_dump(running("web", {"name": "app", "image": "app"}), "-o", "exceptions").stdout
    assert (text.count("kind: PolicyException"), len(text.splitlines())) == (1, 34)


@pytest.mark.parametrize("command", ["check", "audit", "lint"])
@pytest.mark.slow
def test_exceptions_without_their_policies_give_one_warning(written, tmp_path, command):
    manifest, exceptions = write(tmp_path / "pod.json", stored(pod())), written[1]
    args = {"check": [manifest, "-p", "builtin:core", "-p"], "audit": ["--from", manifest, "-p", "builtin:core", "-p"]}
    done = run_admit(command, *args.get(command, []), exceptions)
    said = done.stdout + done.stderr
    assert (done.returncode, said.count("warning:")) == (0, 1), said
    assert 'policies that are not loaded are named in 3 exceptions: "host", "sessions", "terminals"' in said


@pytest.mark.slow
def test_the_server_logs_one_warning_for_them(written, serve):
    server = serve("-p", "builtin:core", "-p", written[1])
    (event,) = server.wait_until(lambda: server.events("policy_warning"))
    assert "3 exceptions" in event["warning"]
