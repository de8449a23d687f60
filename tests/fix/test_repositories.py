"""`admit fix` where kustomize and helm build what is deployed."""

import json
import os
import shutil
import textwrap

import pytest
import yaml

from tests.fix.examples import FIXED, NON_ROOT, WEB, files, needs_label, policy, text
from tests.fix.test_files import apply_suggestions
from tests.support import shared
from tests.support.builds import printed_by
from tests.support.file_server import FileServer
from tests.support.git import commit

pytestmark = [pytest.mark.usefixtures("renderers"), pytest.mark.slow]

EXCEPTION = """\
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: legacy}
spec:
  policies: [require-run-as-non-root]
  match: {namespaces: [prod]}
  reason: it binds port 80
"""
SIDECAR = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
      - name: proxy
        image: envoy:1
"""


@pytest.fixture
def overlays(write):
    write("base/web.yaml", WEB)
    write("base/kustomization.yaml", "resources: [web.yaml]\n")
    for name in ("dev", "prod"):
        write(f"{name}/kustomization.yaml", f"resources: [../base]\nnamespace: {name}\nnamePrefix: {name}-\n")
    commit()


def append(file, more):
    with open(file, "a") as stream:
        stream.write(more)


def changed(before):
    return {name for name, data in files().items() if data != before.get(name)}


def printed_patch(output, heading):
    return textwrap.dedent(output.partition(heading)[2].split("\n\n")[1]) + "\n"


def test_each_finding_is_fixed_where_it_is_written(fix, check, write, overlays):
    write("dev/proxy.yaml", SIDECAR)
    append("dev/kustomization.yaml", "patches: [{path: proxy.yaml}]\n")
    append("prod/kustomization.yaml", "patches:\n- patch: |\n" + textwrap.indent(SIDECAR, "    ") + "# the end\n")
    before = files()
    assert fix(*NON_ROOT, ".").exit_code == check(*NON_ROOT, ".").exit_code == 0
    assert changed(before) == {"base/web.yaml", "dev/proxy.yaml", "prod/kustomization.yaml"}
    assert text("base/web.yaml") == FIXED
    assert text("prod/kustomization.yaml").endswith("securityContext:\n              runAsNonRoot: true\n# the end\n")
    fixed = files()
    for name, data in before.items():
        write(name, data)
    apply_suggestions(json.loads(check(*NON_ROOT, ".", output="sarif").stdout)["runs"][0]["results"])
    assert files() == fixed


@pytest.mark.parametrize("paths", [["."], ["base", "dev"], [".", "--exclude", "prod"]], ids=" ".join)
def test_an_overlay_with_an_exception_is_spared(fix, write, overlays, tmp_path_factory, paths):
    (exception := tmp_path_factory.mktemp("policies") / "exception.yaml").write_text(EXCEPTION)
    before, prod = files(), printed_by("kustomize", "build", "prod")
    done = fix(*NON_ROOT, "-p", exception, *paths)
    assert changed(before) == {"dev/kustomization.yaml"} and printed_by("kustomize", "build", "prod") == prod
    assert "would also change Deployment prod/prod-web of prod" in done.stdout
    assert "runAsNonRoot" in str(printed_by("kustomize", "build", "dev"))


def test_overlays_that_need_different_values_each_get_a_patch(fix, check, write, overlays):
    write(".git/p.yaml", policy(needs_label("stage", "{{ request.namespace }}")))
    assert fix("-p", ".git/p.yaml", *NON_ROOT, ".").exit_code == check("-p", ".git/p.yaml", ".").exit_code == 0
    assert text("base/web.yaml") == FIXED
    assert "stage: dev" in text("dev/kustomization.yaml") and "stage: prod" in text("prod/kustomization.yaml")


def test_a_base_is_left_alone_if_an_overlay_of_it_cannot_be_built(fix, overlays):
    append("prod/kustomization.yaml", "components: [../missing]\n")
    before = files()
    done = fix(*NON_ROOT, "base", "dev")
    assert changed(before) == {"dev/kustomization.yaml"} and "prod reads the same file" in done.stdout


def test_an_edit_that_a_patch_would_undo_is_not_made(fix, overlays):
    shutil.rmtree("prod")
    operation = "{op: add, path: /spec/template/spec/containers/0/securityContext, value: {privileged: false}}"
    append("dev/kustomization.yaml", f"patches:\n- target: {{kind: Deployment}}\n  patch: |\n    - {operation}\n")
    done = fix(*NON_ROOT, ".")
    assert (done.exit_code, text("base/web.yaml")) == (0, WEB), done.output


def test_for_a_base_outside_the_paths_the_printed_patch_works(fix, check, write, overlays):
    first = "{name: a, image: a, securityContext: {runAsNonRoot: true}}"
    write("base/web.yaml", WEB + f"      initContainers: [{first}, {{name: b, image: b}}]\n")
    before, done = files(), fix(*NON_ROOT, "dev")
    assert (done.exit_code, files()) == (1, before) and "base/web.yaml lies outside the paths given" in done.stdout
    append("dev/kustomization.yaml", printed_patch(done.stdout, "Add this to dev/kustomization.yaml"))
    assert check(*NON_ROOT, "dev").exit_code == 0
    built = str(printed_by("kustomize", "build", "dev"))
    assert built.index("'image': 'a'") < built.index("'image': 'b'")


def test_a_patch_that_takes_an_item_out_of_a_list_works(fix, check, write, overlays):
    sysctls = "[{name: kernel.shm_rmid_forced, value: '0'}, {name: kernel.msgmax, value: '1'}]"
    write("base/web.yaml", WEB + f"      securityContext: {{sysctls: {sysctls}}}\n")
    done = fix("-p", "builtin:pod-security/baseline", "--overwrite", "dev")
    append("dev/kustomization.yaml", printed_patch(done.stdout, "Add this to"))
    assert check("-p", "builtin:pod-security/baseline", "dev").exit_code == 0
    assert "shm_rmid_forced" in str(printed_by("kustomize", "build", "dev"))


def test_a_remote_bases_patch_works(fix, check, write, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    with FileServer(tmp_path_factory.mktemp("remote") / "served") as server:
        (server.folder / "web.yaml").write_text(WEB)
        write("kustomization.yaml", f"resources:\n- {server.url}/web.yaml\n")
        before, done = files(), fix(*NON_ROOT, "--fetch", ".")
        assert (done.exit_code, files()) == (1, before)
        append("kustomization.yaml", printed_patch(done.stdout, "Add this to"))
        assert check(*NON_ROOT, "--fetch", ".").exit_code == 0


@pytest.fixture
def chart(write):
    write("chart/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n")
    write("chart/templates/web.yaml", WEB.replace("{name: web}", "{name: '{{ .Release.Name }}'}"))


def test_a_charts_post_renderer_works(fix, check, write, chart):
    before, done = files(), fix(*NON_ROOT, "chart")
    assert (done.exit_code, files()) == (1, before)
    write("post/all.yaml", yaml.safe_dump_all(printed_by("helm", "template", "chart")))
    write("post/kustomization.yaml", printed_patch(done.stdout, "as a post-renderer"))
    assert check(*NON_ROOT, "post").exit_code == 0


def test_a_charts_value_is_named_as_the_place_to_edit(fix, write, chart):
    assert "it comes from a chart's template" in fix(*NON_ROOT, "chart").stdout
    write("chart/values.yaml", "# The container's.\ncontext: {runAsUser: 5}\n")
    write("chart/templates/web.yaml", WEB + "        securityContext:\n{{- toYaml .Values.context | nindent 10 }}\n")
    assert "it comes from a chart; edit the value at chart/values.yaml:2" in fix(*NON_ROOT, "chart").stdout


def test_a_helm_releases_post_renderer_works(fix, check, write, chart):
    source = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: own}\nspec: {url: u}\n"
    release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: shop}\nspec:\n"
    write(
        "release.yaml",
        f"{source}---\n{release}  chart: {{spec: {{chart: chart, sourceRef: {{kind: GitRepository, name: own}}}}}}\n",
    )
    done = fix(*NON_ROOT, ".")
    assert done.exit_code == 1
    append("release.yaml", textwrap.indent(printed_patch(done.stdout, "to the spec of HelmRelease"), "  "))
    assert check(*NON_ROOT, ".").verdicts == {} and check(*NON_ROOT, ".").exit_code == 0


def test_a_flux_kustomizations_patch_works(fix, check, write, overlays):
    source = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: own}\nspec: {url: u}\n"
    head = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: shop}\nspec:\n"
    spec = "  path: base\n  namePrefix: p-\n  targetNamespace: shop\n  sourceRef: {kind: GitRepository, name: own}\n"
    done = fix(*NON_ROOT, write("flux.yaml", f"{source}---\n{head}{spec}"))
    assert done.exit_code == 1
    append("flux.yaml", textwrap.indent(printed_patch(done.stdout, "to the spec of Kustomization"), "  "))
    assert check(*NON_ROOT, "flux.yaml").exit_code == 0


def test_the_microservices_demo(fix, check, write):
    shutil.copytree(shared("conformance", "repositories", "microservices-demo"), "demo", copy_function=shutil.copyfile)
    for folder, _, _ in os.walk("demo"):
        os.chmod(folder, 0o755)
    os.chdir("demo")
    before, policies = files(), ("-p", "builtin:pod-security/restricted")
    assert check(*policies, "--exclude", "helm-chart", ".").exit_code == 1
    done = fix(*policies, ".")
    assert "as a post-renderer of helm-chart" in done.stdout
    assert {each["entry"] for each in check(*policies, ".").results} == {"helm-chart"}
    assert check(*policies, "--exclude", "helm-chart", ".").exit_code == 0
    assert not any(name.startswith("helm-chart") for name in changed(before))
