"""What lies in a repository beside its manifests, and what SOPS has encrypted there."""

import pytest

from tests.check.examples import GOOD

CIPHERTEXT = "ENC[AES256_GCM,data:Zm9v,iv:YmFy,tag:YmF6,type:str]"
SHORT_PASSWORD = """\
apiVersion: admit.dev/v1
kind: Policy
metadata: {name: secrets}
spec:
  match: {kinds: [Secret]}
  rules:
    - {name: records, assert: "!(object.data.sops_version)"}
    - {name: short, assert: "length(object.data.password) < `20`"}
"""


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("kind: DaemonSet\nimage: {tag: v1}\n", id="values"),
        pytest.param("apiVersion: score.dev/v1b1\nmetadata: {name: a}\n", id="score"),
        pytest.param("apiVersion: garden.io/v1\nkind: Project\n---\nkind: Deploy\nspec: {}\n", id="garden"),
        pytest.param("apiVersion: admit.dev/v1\nkind: Test\nmetadata: {name: a}\nspec: {cases: []}\n", id="admit-test"),
    ],
)
def test_a_file_that_only_resembles_a_manifest_is_passed_over(write, check, text):
    write("pod.yaml", GOOD)
    write("other.yaml", text)
    done = check(".")
    assert (done.exit_code, done.json["passedOver"]) == (0, ["other.yaml"])
    assert check("other.yaml").exit_code == 2


@pytest.mark.parametrize(
    "text", ["kind: Pod\nspec: {}", "kind: Secret\napiVerson: v1", "kind: A\nmetdata: {}\nspec: {}"]
)
def test_an_object_that_lacks_its_version_is_an_error(write, check, text):
    write("pod.yaml", GOOD)
    write("other.yaml", text)
    assert check(".").exit_code == 2


def test_a_go_template_in_a_folder_is_named_as_not_rendered(write, check):
    write("pod.yaml", GOOD)
    write("tasks/pod.yaml", GOOD.replace("name: web", 'name: "{{.name}}"', 1))
    done = check(".")
    assert (done.exit_code, [each["file"] for each in done.json["notRendered"]]) == (3, ["tasks/pod.yaml"])
    assert check("tasks/pod.yaml").exit_code == 2
    assert check(".", "--exclude", "tasks").exit_code == 0


@pytest.mark.parametrize(
    ("generator", "text"),
    [
        ("envs: [secret]", f"password={CIPHERTEXT}\nsops_mac={CIPHERTEXT}\nsops_version=3.9.0\n"),
        ("files: [password=secret]", f"token: {CIPHERTEXT}\nsops: {{mac: '{CIPHERTEXT}'}}\n"),
    ],
    ids=["env", "file"],
)
def test_ciphertext_in_a_generated_secret_is_unknown(write, check, renderers, generator, text):
    write("app/kustomization.yaml", f"secretGenerator: [{{name: db, {generator}}}]")
    write("app/secret", text)
    done = check("-p", write("policy.yaml", SHORT_PASSWORD), "app")
    assert [(each["rule"], each["result"]) for each in done.results] == [("short", "unknown")]


def test_ciphertext_in_a_list_is_unknown(write, check):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"password": CIPHERTEXT}}
    write("list.json", {"apiVersion": "v1", "kind": "List", "items": [secret], "sops": {"mac": CIPHERTEXT}})
    done = check("-p", write("policy.yaml", SHORT_PASSWORD), "list.json")
    assert (done.exit_code, [(each["rule"], each["result"]) for each in done.results]) == (3, [("short", "unknown")])


@pytest.mark.parametrize(
    ("api_version", "kind"),
    [
        ("helm.cattle.io/v1", "HelmChart"),
        ("helm.fluxcd.io/v1", "HelmRelease"),
        ("helm.crossplane.io/v1beta1", "Release"),
    ],
)
def test_a_chart_that_another_tool_installs_is_named(write, check, api_version, kind):
    write("pod.yaml", GOOD)
    write("chart.json", {"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}, "spec": {}})
    done = check(".")
    assert (done.exit_code, [each["file"] for each in done.json["notRendered"]]) == (3, ["chart.json"])
    assert check(".", "--exclude", "chart.json").exit_code == 0


@pytest.mark.parametrize(
    ("value", "key", "says"),
    [('{{ required "no" .Values.a }}', "help", "if the chart needs values"), ("'!'", "message", "data.a must be")],
)
def test_what_is_said_of_a_chart_that_fails(write, check, renderers, value, key, says):
    write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
    write("web/templates/a.yaml", f"apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\ndata:\n  a: {value}\n")
    assert check(".").json["problems"][0][key].startswith(says)


def test_a_release_with_a_secret_that_only_the_cluster_has_is_told_what_to_do(write, check, renderers):
    write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
    chart = {"spec": {"chart": "web", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}}
    release = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "web"}}
    write("release.json", release | {"spec": {"chart": chart, "valuesFrom": [{"kind": "Secret", "name": "db"}]}})
    (problem,) = check(".").json["notRendered"]
    assert problem["message"] == "HelmRelease web takes values from Secret db, which only the cluster has"
    assert all(way in problem["help"] for way in ("targetPath", "existingSecret", "--exclude /release.json"))
