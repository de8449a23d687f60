"""Flux repositories, through the command and the real kustomize and helm."""

from pathlib import Path

import pytest

from tests.support.flux import CIPHERTEXT, OWN, SOPS, config_map, kustomization, release, secret, source
from tests.support.objects import PINNED, pod, policy
from webhook.documents import dump_yaml
from webhook.manifests.repository.packages.chart_files import pack

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}
spec:
  containers:
    - name: app
      image: {{ .Values.image | quote }}
      resources: {limits: {cpu: 1, memory: 1Gi}}
      securityContext: {runAsNonRoot: {{ .Values.nonRoot }}}
"""
DIGEST, NON_ROOT = "require-image-digest", "require-run-as-non-root"


@pytest.fixture
def repository(write, renderers):
    """Writes files, each of text or a list of objects, beside a chart whose default image is not pinned."""
    write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}")
    write("chart/values.yaml", "{image: nginx, nonRoot: true}")
    write("chart/templates/pod.yaml", POD)

    def repository(files):
        for name, content in files.items():
            write(name, content if isinstance(content, str) else "---\n".join(map(dump_yaml, content)))

    return repository


def verdicts(done):
    found = (each for each in done.results if each["result"] != "pass")
    return {(each["resource"]["name"], each["policy"], each["result"]) for each in found}


@pytest.mark.slow
def test_parents_give_their_children_variables(repository, check):
    sources = [{"kind": "ConfigMap", "name": "settings"}, {"kind": "Secret", "name": "secrets"}]
    patch = [{"op": "add", "path": "/spec/postBuild/substituteFrom", "value": sources}]
    for_children = {"patch": dump_yaml(patch), "target": {"kind": "Kustomization"}}
    child = kustomization(path="./apps/web/app", targetNamespace="shop", postBuild={"substitute": {"APP": "web"}})
    repository(
        {
            "cluster/flux-system/gotk-sync.yaml": [kustomization("flux-system", path="./cluster")],
            "cluster/apps.yaml": [kustomization("apps", path="./apps", patches=[for_children])],
            "cluster/vars/settings.yaml": [config_map("settings", {"PINNED": PINNED})],
            "cluster/vars/secrets.sops.yaml": [secret("secrets", stringData={"HIDDEN": CIPHERTEXT}, sops=SOPS)],
            "apps/web/kustomization.yaml": "resources: [ks.yaml]",
            "apps/web/ks.yaml": [child],
            "apps/web/app/pods.yaml": [
                pod("${APP}-pinned", "${PINNED}"),
                pod("hidden", f"${{HIDDEN:={PINNED}}}"),
                pod("default", "${UNSET:=nginx}"),
            ],
            "apps/web/app/release.yaml": [release("${APP}", values={"image": "${PINNED}", "nonRoot": False})],
            "apps/web/app/broken.yaml": "not: an object",
            ".sourceignore": "broken.yaml",
        }
    )
    done = check(".")
    assert verdicts(done) == {("hidden", DIGEST, "unknown"), ("default", DIGEST, "fail"), ("web", NON_ROOT, "fail")}
    assert done.exit_code == 1


def test_generated_values_post_renderers_and_common_metadata(repository, check, write):
    deployer = release(
        valuesFrom=[{"kind": "ConfigMap", "name": "values"}],
        postRenderers=[{"kustomize": {"images": [{"name": "nginx", "digest": PINNED.partition("@")[2]}]}}],
        commonMetadata={"labels": {"team": "shop"}},
    )
    reference = {"kind": "ConfigMap", "fieldSpecs": [{"kind": "HelmRelease", "path": "spec/valuesFrom/name"}]}
    generator = {"name": "values", "namespace": "flux-system", "files": ["values.yaml"]}
    own = {"resources": ["release.yaml"], "configMapGenerator": [generator], "configurations": ["names.yaml"]}
    repository(
        {
            "app/kustomization.yaml": [own],
            "app/names.yaml": [{"nameReference": [reference]}],
            "app/release.yaml": [deployer],
            "app/values.yaml": "nonRoot: false",
        }
    )
    write("team.json", policy("team", ["Pod"], "object.metadata.labels.team == 'shop'"))
    done = check("-p", "builtin:core", "-p", "team.json", ".")
    assert verdicts(done) == {("web", NON_ROOT, "fail")}


@pytest.mark.parametrize("values", [CIPHERTEXT, "image: hunter2", None])
def test_secret_values_neither_pass_nor_show(repository, check, values):
    secrets = [secret("values", stringData={"values.yaml": values}, sops=SOPS)] if values else []
    repository({"release.yaml": [release(valuesFrom=[{"kind": "Secret", "name": "values"}]), *secrets]})
    done = check(".", output="text")
    assert done.exit_code == 3
    assert "HelmRelease flux-system/web" in done.output and "hunter2" not in done.output


@pytest.mark.parametrize("form", ["folder", "package", "dependency"])
@pytest.mark.parametrize(("key", "is_built"), [("debug", False), ("other", True)])
def test_a_chart_that_branches_on_an_unknown_value_is_not_judged(repository, check, form, key, is_built):
    files = {
        "Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
        "values.yaml": "{image: nginx, nonRoot: true}",
    }
    files["templates/pod.yaml"] = POD + "{{ if .Values.debug }}  hostPID: true{{ end }}\n"
    values = {key: CIPHERTEXT.replace("type:str", "type:bool")}
    if form == "package":
        Path("web.tgz").write_bytes(pack({name: text.encode() for name, text in files.items()}))
    else:
        repository({f"web/{name}": text for name, text in files.items()})
    if form == "dependency":
        needs = {"name": "web", "version": "*", "repository": "file://../web"}
        repository(
            {"top/Chart.yaml": [{"apiVersion": "v2", "name": "top", "version": "1.0.0", "dependencies": [needs]}]}
        )
        values = {"web": values}
    spec = {"chart": {"folder": "web", "package": "web.tgz", "dependency": "top"}[form], "sourceRef": OWN}
    repository({"flux.yaml": [release(chart={"spec": spec}, values=values) | {"sops": SOPS}]})
    done = check(".", "--exclude", "/chart")
    assert verdicts(done) == ({("web", DIGEST, "fail")} if is_built else set())
    assert "has values that are secret or unknown" in done.output


def test_what_cannot_be_followed_is_named_and_the_rest_is_checked(repository, check):
    other = kustomization("other", path="./deploy", sourceRef={"kind": "GitRepository", "name": "other"})
    objects = [other, source("GitRepository", "other", url="https://example.com/other"), release()]
    templates = {"apiVersion": "fluxcd.controlplane.io/v1", "kind": "ResourceSet", "metadata": {"name": "apps"}}
    repository({"flux.yaml": objects, "set.yaml": [templates]})
    done = check(".")
    assert verdicts(done) == {("web", DIGEST, "fail")}
    assert "https://example.com/other" in done.output and "ResourceSet apps" in done.output


@pytest.mark.parametrize("text", ["", "kind: Kustomization\nresources:\n"])
def test_only_flux_takes_an_empty_kustomization_and_only_at_the_top(write, renderers, check, text):
    write("map.yaml", config_map("a", {}))
    write("app/kustomization.yaml", text)
    refused = check(".", output="text")
    assert refused.exit_code == 2 and "kustomization.yaml is empty" in refused.output
    write("flux.yaml", kustomization())
    assert check(".").exit_code == 0
    write("app/kustomization.yaml", "resources: [base]")
    write("app/base/kustomization.yaml", text)
    assert check(".").exit_code == 2


@pytest.mark.parametrize(
    ("condition", "status"),
    [
        (".Values.zone", 0),
        ('eq .Values.zone "eu-prod"', 3),
        ('hasSuffix "prod" $zone', 3),
        ('semverCompare ">1" .Values.zone', 3),
        ('eq .Values.zones "eu-prod"', 0),
    ],
)
def test_a_chart_that_compares_a_partly_unknown_string_does_not_pass(repository, check, condition, status):
    template = "{{ $zone := .Values.zone }}\n" + POD + f"{{{{ if {condition} }}}}  hostname: a{{{{ end }}}}\n"
    renderers = [{"kustomize": {"images": [{"name": "other", "newTag": "1"}]}}]
    deployer = release(values={"image": PINNED, "zone": "eu-${STAGE}"}, postRenderers=renderers)
    repository({"chart/templates/pod.yaml": template, "release.yaml": [deployer]})
    done = check(".")
    assert (done.exit_code, "compares" in done.output) == (status, status == 3)


def from_settings(*sources):
    settings = [{"kind": "ConfigMap", "name": "settings"}, *sources]
    return {
        "ks.yaml": [kustomization(postBuild={"substituteFrom": settings})],
        "app/pod.yaml": [pod("web", "${IMAGE}")],
    }


@pytest.mark.parametrize(("images", "status"), [((PINNED, PINNED), 0), ((PINNED, "nginx"), 3), (("nginx", PINNED), 3)])
def test_sources_that_are_equally_close_and_differ_are_unknown(repository, check, images, status):
    settings = {f"{n}/settings.yaml": [config_map("settings", {"IMAGE": each})] for n, each in enumerate(images)}
    repository(from_settings() | settings)
    assert check(".", "--exclude", "chart").exit_code == status
    assert check("--exclude", "chart", "--changed", "1/settings.yaml").exit_code == status


@pytest.mark.parametrize(
    ("name", "spec", "status"), [("own", {}, 3), ("x", {"target": {"name": "own"}}, 3), ("x", {}, 0)]
)
def test_an_optional_secret_that_the_repository_has_made_can_override_a_variable(repository, check, name, spec, status):
    maker = secret(name, spec=spec) | {"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret"}
    files = from_settings({"kind": "Secret", "name": "own", "optional": True})
    repository(files | {"settings.yaml": [config_map("settings", {"IMAGE": PINNED}), maker]})
    assert check(".", "--exclude", "chart").exit_code == status
    repository({"other.yaml": [maker | {"metadata": {"name": "other"}, "spec": {}}]})
    assert check("--exclude", "chart", "--changed", "other.yaml").exit_code == 0
