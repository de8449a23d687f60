"""`admit check` and `admit audit` predict mutation, and say that they do."""

import json

import pytest

from tests.kyverno.images.build import image_rule
from tests.support import run_admit
from tests.support.mutation import RESTRICTED, bare, labelled, mutating, write
from tests.support.objects import policy

pytestmark = pytest.mark.slow


def test_a_check_that_passes_by_mutation_says_so(tmp_path):
    args = "-p", write(tmp_path, RESTRICTED), write(tmp_path, bare("Deployment"), name="app.yaml")
    result = run_admit("check", *args)
    assert result.returncode == 0
    assert "allowPrivilegeEscalation to false" in result.stdout
    assert "1 object would be changed at admission." in result.stdout
    assert "only with mutation on" in run_admit("check", *args, "-o", "junit").stderr
    assert run_admit("check", *args, "--no-mutation").returncode == 1


def test_every_format_lists_the_changes(tmp_path):
    policies = write(tmp_path, mutating("label", ["Pod"], labelled(by="admit")))
    manifest = write(tmp_path, bare("Pod"), name="app.yaml")
    for output in ("sarif", "junit", "github"):
        result = run_admit("check", "-p", policies, manifest, "-o", output)
        assert result.returncode == 0
        assert "Pod default/app: set metadata.labels" in result.stdout, output
        assert "[label/rule-0]" in result.stdout, output


def test_an_added_container_gets_its_defaults_and_moves_no_line(tmp_path):
    sidecar = mutating("sidecar", ["Pod"], {"spec": {"containers": [{"name": "proxy", "image": "proxy:latest"}]}})
    pulls = policy("pulls", ["Pod"], "container.imagePullPolicy == 'Always'")
    pulls["spec"]["rules"][0]["forEach"] = "container in containers"
    manifest = write(tmp_path, bare("Pod"), name="app.yaml")

    def report(*policies):
        return json.loads(run_admit("check", "-o", "json", "-p", write(tmp_path, *policies), manifest).stdout)

    plain, mutated = report(pulls), report(pulls, sidecar)
    assert [(each["container"], each["line"]) for each in mutated["results"]] == [("app", plain["results"][0]["line"])]
    assert [each["policy"] for each in mutated["mutations"]] == ["sidecar"]


def test_a_partial_object_is_neither_passed_nor_denied_for_what_a_mutator_might_add(tmp_path):
    policies = write(
        tmp_path, mutating("label", ["Pod"], labelled(a="1")), policy("a", ["Pod"], "object.metadata.labels.a")
    )
    (tmp_path / "pod.yaml.j2").write_text(
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\nspec:\n  containers:\n  - name: a\n    image: {{ image }}\n"
    )
    assert run_admit("check", "-p", policies, tmp_path / "pod.yaml.j2").returncode == 3


def test_an_audit_keeps_what_mutation_would_put_right_as_a_warning_with_no_exception(tmp_path):
    pod = bare("Pod")
    pod["metadata"]["namespace"] = "team"
    args = "-p", write(tmp_path, RESTRICTED, mutating("label", ["Pod"], labelled(a="1")))
    args += "--from", write(tmp_path, pod, name="dump.yaml")
    result = run_admit("audit", *args, "-o", "json")
    assert "takes mutation to be on" in result.stderr
    assert "mutation would put this right: set spec" in result.stdout
    assert "mutation would change the object: set metadata.labels" in result.stdout
    assert result.returncode == 0
    assert "PolicyException" not in run_admit("audit", *args, "-o", "exceptions").stdout


@pytest.mark.parametrize("other", [[], [mutating("z", ["Pod"], labelled(z="1"))]], ids=["alone", "before another"])
def test_a_tag_that_cannot_be_pinned_takes_back_no_other_change_of_its_policy(tmp_path, other):
    both = mutating("both", ["Pod"], labelled(a="1"))
    both["spec"]["rules"].append(image_rule({"imageReferences": ["*"]}))
    policies = write(tmp_path, both, policy("a", ["Pod"], "object.metadata.labels.a"), *other)
    result = run_admit("check", "-o", "json", "-p", policies, write(tmp_path, bare("Pod"), name="app.yaml"))
    report = json.loads(result.stdout)
    assert {(each["policy"], each["result"]) for each in report["results"]} == {("both", "unknown")}
    assert report["mutations"][0]["policy"] == "both"
