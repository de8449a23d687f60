"""The shared inputs and public repositories give the results that are written down beside them."""

import json
import re
import shlex

import pytest

from tests.support import shared

pytestmark = pytest.mark.usefixtures("renderers")

REPOSITORIES = shared("conformance", "repositories")
EXPECTED = {k: v for k, v in json.loads((REPOSITORIES / "expected.json").read_text()).items() if k != "_about"}
INPUTS = [each for each in sorted(shared("inputs").glob("*/expect.txt")) if "command: admit check" in each.read_text()]


def workload(result):
    return f"{result['resource']['kind']}/{result['resource']['name']}"


@pytest.fixture
def run_input(check, monkeypatch):
    def run_input(name):
        monkeypatch.chdir(folder := shared("inputs", name))
        fields = dict(re.findall(r"(?m)^(\w+): (.*)", (folder / "expect.txt").read_text()))
        done = check(*shlex.split(fields["command"])[2:])
        assert done.exit_code == int(fields["exit"]), done.stderr + done.stdout
        assert not done.json.get("problems")
        return done

    return run_input


#: For the inputs about repositories: each object that does not pass, and the file that its results point at.
FINDINGS = {
    "flux-path-below-a-kustomization": {("Deployment/rootweb", "web/app/deploy.yaml")},
    "helmrelease-local-chart": {("Deployment/exporter", "chart/templates/exporter.yaml")},
    "kustomize-helmcharts": {("Deployment/api", "app/charts/api/templates/deployment.yaml")},
}


@pytest.mark.parametrize("name", [each.parent.name for each in INPUTS])
def test_input(run_input, name):
    done = run_input(name)
    if name in FINDINGS:
        assert {(workload(result), result["file"]) for result in done.results} == FINDINGS[name]


def test_details_of_the_inputs(run_input):
    assert 10 in {each["line"] for each in run_input("flux-path-below-a-kustomization").results}
    assert {each["resource"]["namespace"] for each in run_input("helmrelease-local-chart").results} == {"shop"}
    assert "talos.yaml" in run_input("other-tools-files").json["passedOver"]
    assert {each["result"] for each in run_input("envsubst-placeholders").results} == {"unknown"}
    assert len({*map(workload, run_input("rollout-and-deploymentconfig").results)}) == 4


def name_of(entry):
    """What Admit calls an entry point of expected.json."""
    if entry["type"] == "flux-kustomization":
        return f"Kustomization flux-system/{entry['name']} in clusters/{entry['cluster']}"
    return f"Application {entry['application']}" if "application" in entry else entry["path"]


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED)
def test_repository(name, check, monkeypatch):
    monkeypatch.chdir(REPOSITORIES / name)
    reports = []
    monkeypatch.setattr("webhook.reports.json.render_json", lambda report: reports.append(report) or "")
    done = check(".")
    expected, (report,) = EXPECTED[name], reports
    assert (done.exit_code, report.problems) == (1 if expected["denied"] else 3, [])
    # Argo CD's examples have CRDs in a version that Kubernetes has removed.
    assert all("apiextensions.k8s.io/v1beta1" in flaw.message for flaw in report.flaws)

    entries = {}
    for each in report.objects:
        entries.setdefault(each.entry, []).append(each)
    entries.pop("", None)
    wanted = [entry for entry in expected["entry_points"] if "objects" in entry]
    assert {re.sub(" from .*", "", each) for each in entries} == {*map(name_of, wanted)}
    for entry in wanted:
        namesakes = [objects for each, objects in entries.items() if re.sub(" from .*", "", each) == name_of(entry)]
        assert any(_agrees(entry, objects) for objects in namesakes), entry

    unseen = "\n".join(map(str, report.not_rendered))
    assert bool(unseen) == bool(expected["unrenderable"])
    for remote in expected["unrenderable"]:
        assert re.search(r"\w+://\S+", remote)[0].rstrip("/") in unseen
    for entry in expected["entry_points"]:
        assert "objects" in entry or entry["type"] == "other-repository" or name_of(entry) in unseen
    assert set(expected.get("cannot_expand", ())) <= {problem.file for problem in report.not_rendered}
    for path in expected.get("not_entry_points", ()):
        assert not any(each.file.startswith(f"{path}/") for each in report.objects if not each.entry)


def _agrees(entry, objects):
    files = {f"{each.resource.kind}/{each.resource.name}": each.file for each in objects}
    records = [record for each in objects for record in each.records if record.finding.verdict == "denied"]
    denied = {f"{record.resource.kind}/{record.resource.name}" for record in records}
    origins = entry.get("origins", {}).items() <= files.items()
    return (len(objects), denied, origins) == (entry["objects"], set(entry["denied"]), True)
