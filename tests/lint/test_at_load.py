"""Lint as policy files load: what is refused, what is only a warning, and what is not linted at all."""

import asyncio
import json
import os
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import yaml

from tests.lint.policies import EACH, notes_of, policy_text
from tests.lint.test_remedies import with_remedy
from tests.support import eventually, run_admit
from tests.support.objects import config_map, definition, pod, policy, review_of
from webhook.audit.periodic import Schedule, _Scans
from webhook.audit.run import AuditSettings
from webhook.base.errors import InputError
from webhook.cluster.access import ClusterAccess
from webhook.cluster.in_force import InForce
from webhook.cluster.recorded import Setup
from webhook.documents import Document
from webhook.installation.policies import Installed, select
from webhook.lint import at_load
from webhook.lint.spelling import is_slip
from webhook.server.policy_store import PolicyStore

TYPO = "c.securityContext.privilegd != `true`"
RIGHT = "c.securityContext.privileged != `true`"
#: An error of lint's that is no misspelling. It holds for every container.
ALWAYS = "c.name == 'a' || 'b'"
IGNORE = "admit.dev/lint-ignore"
REFUSAL = f"""\
p.yaml:10:31: error: rule "r": unknown field "privilegd" in SecurityContext [unknown-field]
   10 |   - assert: c.securityContext.privilegd != `true`
      |                               ^^^^^^^^^
      = help: did you mean "privileged"? If it is right as written, give the policy the annotation \
{IGNORE}: unknown-field=privilegd
"""


def each(assertion, **more):
    return policy_text(assertion, forEach=EACH, **more)


def extension(base, **spec):
    metadata = {"name": "tuned"}
    return json.dumps(policy("", []) | {"metadata": metadata, "spec": {"extends": base, **spec}})


def widgets(**versions):
    """A CRD. Each version's `spec` has one field."""
    made = definition("a.io", "Widget", "widgets")
    made["spec"]["versions"] = []
    for name, field in versions.items():
        spec = {"type": "object", "properties": {field: {"type": "string"}}}
        schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
        made["spec"]["versions"].append({"name": name, "schema": schema})
    return json.dumps(made)


def recorded(value):
    unused = {"skip_unsupported": False, "watch": (), "kyverno_exceptions": (), "contents": (), "bundled": ""}
    return Setup(mode="enforce", sources=("old",), files=[("old.yaml", value)], **unused)


@pytest.fixture
def load(tmp_path):
    """Loads documents as `-p` does for an audit, and gives the warnings."""

    def load(*texts, **options):
        (tmp_path / "p.yaml").write_text("\n---\n".join(texts))
        return select([str(tmp_path / "p.yaml")], Installed(), False, **options)[0].warnings

    return load


@pytest.fixture
def linted_names(monkeypatch):
    """The name of each policy that is linted, in order."""
    names, real = [], at_load.lint_policy
    monkeypatch.setattr(at_load, "lint_policy", lambda p, catalog: names.append(p.definition.name) or real(p, catalog))
    return names


@pytest.fixture
def admit(tmp_path):
    privileged = pod()
    privileged["spec"]["containers"][0]["securityContext"]["privileged"] = True
    (tmp_path / "pod.yaml").write_text(json.dumps(privileged))

    def admit(text, *args, **options):
        (tmp_path / "p.yaml").write_text(text)
        return run_admit(*args, cwd=tmp_path, **options)

    return admit


@pytest.mark.parametrize(
    ("written", "meant", "expected"),
    [
        ("TTY", "tty", True),
        ("nmae", "name", True),
        ("images", "image", True),
        ("memery", "memory", True),
        ("privilgd", "privileged", True),
        ("raedOnlyRootFilesytsem", "readOnlyRootFilesystem", False),
        ("readOnylRootFilesytsem", "readOnlyRootFilesystem", True),
        ("readOnlyRootFilesys", "readOnlyRootFilesystem", False),
        ("gid", "uid", False),
        ("hostIPC", "hostPID", False),
        ("minReplicas", "maxReplicas", False),
        ("internalTrafficPolicy", "externalTrafficPolicy", False),
        ("name", None, False),
    ],
)
def test_a_slip_is_case_or_an_edit_or_two(written, meant, expected):
    assert is_slip(written, meant) == expected


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        (each(TYPO), "unknown-field=privilegd"),
        (each("c.securityContext.runAsNonroot"), "unknown-field=runAsNonroot"),
        (each("c.resources.limits.memroy"), "unknown-field=memroy"),
        (each("lookup(c, 'imgae')"), "unknown-field"),
        (each("c.tty", when="pod.spec.hostPid"), "unknown-field=hostPid"),
        (policy_text("v", variables={"v": "object.metadata.lables"}), "unknown-field=lables"),
        (with_remedy({"set": "c.securityContext", "value": {"privilegd": False}}), "unknown-field=privilegd"),
        (policy_text("`false`", "Deployment.app"), "unknown-kind=Deployment"),
        (policy_text("`false`", "Deploymnet.app"), "unknown-kind=Deploymnet"),
        (policy_text("`false`", "Role.rbac"), "unknown-kind=Role"),
        (policy_text("`false`", exclude={"kinds": ["Job.bach"]}), "unknown-kind=Job"),
        (extension("builtin:core", when="pod.spec.hostNetwrok"), "unknown-field=hostNetwrok"),
    ],
)
def test_a_misspelling_is_refused_until_it_is_overruled_as_the_help_says(load, text, entry):
    with pytest.raises(InputError) as raised:
        load(text)
    (problem,) = raised.value.problems
    assert problem.help.endswith(f"{IGNORE}: {entry}")
    value = yaml.safe_load(text)
    value["metadata"]["annotations"] = {IGNORE: entry}
    assert load(json.dumps(value)) == []


@pytest.mark.parametrize(
    ("text", "check"),
    [
        (each(ALWAYS), "always-true"),
        (each("c.securityContext.runAsNonRootGroup"), "unknown-field"),
        (each("c.securityContext.quantumShield"), "unknown-field"),
        (each("c.privileged"), "unknown-field"),
        (policy_text('containers[?name == "images"]', "Pod"), "unknown-field"),
        (each("c.resources.limits.memorySwap || c.resources.limits.memory_gb"), "unknown-field"),
        (with_remedy({"set": "c.securityContext", "value": {"privilegedPorts": False}}), "unknown-field"),
        (policy_text("`false`", "Ingress Ingress.extensions"), "unknown-kind"),
        (policy_text("`false`", "PodSecurityPolicy.policy"), "unknown-kind"),
    ],
)
def test_any_other_error_is_a_warning(load, text, check):
    errors = [note for note in notes_of(text) if note.level == "error"]
    assert {note.check for note in errors} == {check}
    assert [(each.level, each.message) for each in load(text)] == [("warning", each.message) for each in errors]


@pytest.mark.parametrize("text", [policy_text("containers[*].livenessProbe"), policy_text("`false`", "Pdo")])
def test_lints_warnings_are_silent(load, text):
    assert [note.level for note in notes_of(text)] == ["warning"]
    assert load(text) == []


def test_a_crd_among_the_files_gives_the_schema(load):
    text, linted = policy_text("object.spec.colour", "Widget.a.io"), {}
    assert load(text, linted=linted) == []
    with pytest.raises(InputError, match='did you mean "color"'):
        load(text, widgets(v1="color"), linted=linted)
    (warning,) = load(text, widgets(v1="color", v1beta1="colour"), linted=linted)
    assert warning.help.endswith("match Widget.v1beta1.a.io")


def test_a_named_pipe_is_read_once(tmp_path, admit):
    os.mkfifo(pipe := tmp_path / "pipe.yaml")

    async def run():
        write = asyncio.to_thread(pipe.write_text, policy_text("object.spec", "Widget.a.io Pod"))
        check = asyncio.to_thread(admit, "", "check", "-p", pipe, "pod.yaml", timeout=60)
        return (await asyncio.gather(write, check))[1]

    assert asyncio.run(run()).returncode == 0


def test_a_fault_in_lint_spares_its_policy_and_no_other(load, monkeypatch):
    real = at_load.lint_policy
    monkeypatch.setattr(at_load, "lint_policy", lambda p, catalog: real(p, p.definition.name != "p" and catalog))
    (warning,) = load(each(TYPO))
    assert warning.message == 'policy "p" is loaded without lint, which failed with AttributeError'
    with pytest.raises(InputError, match="privilegd"):
        load(each(RIGHT), each(TYPO, name="other"))


def test_a_policy_that_exceeds_lints_limit_loads(load):
    fields = ", ".join(f"pod.spec.future{number}" for number in range(150))
    assert len(load(policy_text(f"contains([{fields}], 'a')"))) == 100


def test_only_what_changed_is_linted_again(load, linted_names):
    linted, tuned, same = {}, extension("base"), each(ALWAYS, name="same")
    first = load(same, each(RIGHT, name="base"), tuned, linted=linted)
    assert load(same, each(RIGHT, name="base"), tuned, linted=linted) == first != []
    assert linted_names == ["same", "base", "tuned"]
    assert load(same, each("c.tty", name="base"), tuned, linted=linted) == first
    assert (linted_names[3:], len(linted)) == (["base", "tuned"], 3)


def test_bundled_policies_are_not_linted(linted_names):
    assert select(["builtin:core"], Installed(), False)[0].policies.rules
    assert linted_names == []


def test_what_a_cluster_enforces_loads_with_its_typos(tmp_path):
    resource = Document(yaml.safe_load(each(TYPO, name="stored")), "Policy/stored")
    in_force = InForce("admit", "admit-system", {}, {}, recorded(yaml.safe_load(each(TYPO))))
    installed = Installed(in_force, {resource.file: resource})
    (proposed := tmp_path / "tuned.yaml").write_text(extension("stored"))
    loaded, gaps = select([str(proposed)], installed, False)
    assert (set(loaded.policies.by_policy), loaded.warnings, gaps) == ({"p", "stored", "tuned"}, [], [])
    proposed.write_text(each(TYPO))
    with pytest.raises(InputError, match="privilegd"):
        select([str(proposed)], installed, False)


@pytest.mark.parametrize("command", [["check"], ["fix"], ["audit", "--from"]], ids=lambda words: words[0])
def test_commands_refuse_a_typo_and_warn_once_of_another_error(admit, command):
    args = [*command, "pod.yaml", "-p", "p.yaml"]
    done = admit(each(TYPO), *args)
    assert (done.returncode, done.stdout, done.stderr) == (2, "", REFUSAL)
    done = admit(each(ALWAYS), *args)
    assert (done.returncode, done.stderr.count("warning:"), done.stderr.count("[always-true]")) == (0, 1, 1)
    assert done.stdout == admit(each(ALWAYS, annotations={IGNORE: "always-true"}), *args).stdout


def test_the_settings_policies_are_linted_and_a_querys_are_not(admit, tmp_path):
    settings = {"apiVersion": "admit.dev/v1", "kind": "Settings", "policies": ["p.yaml"]}
    (tmp_path / ".admit.yaml").write_text(json.dumps(settings))
    (tmp_path / ".git").mkdir()
    done = admit(each(TYPO), "check", "pod.yaml")
    assert (done.returncode, done.stderr) == (2, REFUSAL)
    done = admit(each(TYPO), "query", "-p", "p.yaml", "object.kind", "pod.yaml")
    assert (done.returncode, done.stdout, done.stderr) == (0, '"Pod"\n', "")


def test_the_impact_of_mending_a_typo_can_be_audited(admit, tmp_path):
    (tmp_path / "old.yaml").write_text(each(TYPO))
    done = admit(each(RIGHT), "audit", "--from", "pod.yaml", "-p", "p.yaml", "--current", "old.yaml")
    assert (done.returncode, done.stderr) == (1, "")


def test_a_periodic_audit_lints_once(cluster, tmp_path, linted_names):
    (tmp_path / "p.yaml").write_text(each(ALWAYS))
    settings, monitor = AuditSettings(policies=[str(tmp_path / "p.yaml")]), MagicMock()
    schedule = Schedule(every=1, host="127.0.0.1", monitor_port=None, reports="none", instance="admit")

    async def run():
        async with ClusterAccess(cluster.kubeconfig).client() as client:
            scans = _Scans(client, settings, schedule, monitor, {})
            return [await scans._scan(), await scans._scan()]

    assert (asyncio.run(run()), linted_names) == (["", ""], ["p"])
    assert [call.args[0] for call in monitor.log.event.call_args_list].count("policy_warning") == 1


def test_the_webhook_keeps_its_last_good_set_and_logs_a_warning_once(serve, admit, tmp_path):
    def says(name):
        return f"{name} says no" in server.review(review_of(config_map()))["status"]["message"]

    done = admit(each(TYPO), "serve", "-p", "p.yaml", "--port", "0", timeout=60)
    assert (done.returncode, done.stderr) == (2, REFUSAL)
    (folder := tmp_path / "policies").mkdir()
    (folder / "a.yaml").write_text(each(ALWAYS))
    (folder / "b.yaml").write_text(json.dumps(policy("first", ["ConfigMap"])))
    server = serve("-p", folder)
    (folder / "b.yaml").write_text(json.dumps(policy("second", ["ConfigMap"], "object.date")))
    assert 'did you mean "data"' in eventually(lambda: server.events("policies_rejected"))[0]["error"]
    assert says("first")
    (folder / "b.yaml").write_text(json.dumps(policy("third", ["ConfigMap"])))
    eventually(lambda: says("third"))
    (event,) = server.events("policy_warning")
    assert "a.yaml" in event["warning"] and "[always-true]" in event["warning"]
    (folder / "c.yaml").write_text(each(ALWAYS, name="later"))
    (event,) = eventually(lambda: server.events("policy_warning")[1:])
    assert "c.yaml" in event["warning"]


def test_the_webhook_starts_from_a_record_with_a_typo_and_loads_resources_with_one(tmp_path):
    (tmp_path / "p.yaml").write_text(each(TYPO))
    options = {"watch": ("admit",), "skip_unsupported": False, "mutate": False, "webhook_config": "admit"}
    store = PolicyStore(SimpleNamespace(policies=(str(tmp_path),), **options), MagicMock())
    assert "privilegd" in str(store.files_error)
    store.fall_back(recorded(yaml.safe_load(each(TYPO))))
    stored = {"Policy/stored": yaml.safe_load(each(TYPO, name="stored"))}
    asyncio.run(store.set_resources([*stored], stored, {}))
    assert set(store.current.policies.by_policy) == {"p", "stored"}
    (tmp_path / "p.yaml").write_text(each(RIGHT))
    assert set(store._load_files()[2].policies.by_policy) == {"p", "stored"}


def test_a_reload_lints_only_the_documents_that_changed(tmp_path, linted_names):
    file, options = tmp_path / "p.yaml", {"watch": (), "skip_unsupported": False, "mutate": False}
    file.write_text(f"{each(RIGHT, name='same')}---\n{each(RIGHT)}")
    store = PolicyStore(SimpleNamespace(policies=(str(file),), **options), MagicMock())
    file.write_text(f"{each(RIGHT, name='same')}---\n{each('c.tty')}")
    store._load_files()
    assert linted_names == ["same", "p", "p"]
