"""Which entry points a repository has, for layouts that teams really use."""

import io
import json
import os
import tarfile
import threading

import pytest

from tests.check.examples import BAD, DIGEST, GOOD, LIMITS, PINNED
from tests.support.flux import config_map
from webhook.manifests.inputs import gather
from webhook.manifests.repository.graph import limits
from webhook.manifests.repository.render import render

pytestmark = pytest.mark.usefixtures("renderers")

CHART = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
TEMPLATE = GOOD.replace(PINNED, "{{ .Values.image }}")
COMPONENT = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
SOURCE = {"kind": "GitRepository", "name": "flux-system"}


def custom(api_version, kind, name, spec):
    metadata = {"name": name, "namespace": "flux-system"}
    return json.dumps({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}) + "\n"


def flux(name, path, **spec):
    return custom("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, {"path": path, "sourceRef": SOURCE, **spec})


def argo(name, path, namespace="shop", **source):
    source = {"repoURL": "https://git.example/fleet.git", "path": path, **source}
    return custom(
        "argoproj.io/v1alpha1", "Application", name, {"source": source, "destination": {"namespace": namespace}}
    )


def settings(image):
    return json.dumps(config_map("vars", {"IMAGE": image}))


def namespace(tier):
    return f"apiVersion: v1\nkind: Namespace\nmetadata: {{name: default, labels: {{tier: {tier}}}}}\n"


VARIABLE = GOOD.replace(PINNED, "${IMAGE}")
FROM_SETTINGS = {"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}
TWO_CLUSTERS = {
    "apps/pod.yaml": VARIABLE,
    "infra/pod.yaml": BAD.replace("name: web", "name: infra"),
    **{
        f"clusters/{cluster}/{file}": text
        for cluster, image in (("prod", PINNED), ("test", "nginx"))
        for file, text in {
            "flux-system/gotk-sync.yaml": flux("flux-system", f"./clusters/{cluster}"),
            "apps.yaml": flux("apps", "./apps", postBuild=FROM_SETTINGS),
            "infra.yaml": flux("infra", "./infra"),
            "vars.yaml": settings(image),
        }.items()
    },
}
VALUES_APART = {
    "web/Chart.yaml": CHART,
    "web/templates/pod.yaml": TEMPLATE,
    "envs/prod.yaml": "kind: DaemonSet\nimage: nginx",
    "app.yaml": argo("web", "web", helm={"valueFiles": ["../envs/prod.yaml"]}),
}
OVERLAYS = {
    "base/kustomization.yaml": "resources: [pod.yaml]",
    "base/pod.yaml": BAD,
    "part/kustomization.yaml": f"{COMPONENT}patches: [{{path: patch.yaml}}]",
    "part/patch.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: web, labels: {a: b}}",
    "prod/kustomization.yaml": "resources: [../base]\ncomponents: [../part]",
    "test/kustomization.yaml": "resources: [../base]",
}


@pytest.fixture
def lay_out(write):
    return lambda files: [write(name, text) for name, text in files.items()]


def denied(done):
    """The entry point of each result, all of which must be about the digest."""
    assert {(result["policy"], result["result"]) for result in done.results} <= {(DIGEST, "fail")}
    assert done.exit_code == bool(done.results), done.stderr + done.stdout
    return sorted(result.get("entry", "") for result in done.results)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        pytest.param(OVERLAYS, ["prod", "test"], id="overlays"),
        pytest.param(
            {"kustomization.yaml": "resources: [a.yaml]", "a.yaml": GOOD}
            | {"samples/kustomization.yaml": "resources: [b.yaml]", "samples/b.yaml": BAD},
            ["samples"],
            id="nested-and-included-by-nothing",
        ),
        pytest.param(
            {"app/kustomization.yaml": "resources: [pod.yaml]\npatches: [{path: ../patches/a.yaml}]"}
            | {"app/pod.yaml": BAD, "patches/a.yaml": OVERLAYS["part/patch.yaml"]},
            ["app"],
            id="folder-of-patches",
        ),
        pytest.param(
            {"web/Chart.yaml": CHART, "web/values.yaml": "image: nginx", "web/templates/pod.yaml": TEMPLATE}
            | {"web/ci/a-values.yaml": "kind: Pod", "lib/Chart.yaml": f"{CHART}type: library"}
            | {"web/charts/sub/Chart.yaml": CHART.replace("web", "sub"), "data.tgz": "no chart"},
            ["web"],
            id="charts",
        ),
        pytest.param(
            {"Chart.yaml": CHART, "values.yaml": "image: unset", "templates/pod.yaml": TEMPLATE}
            | {"argo/a.yaml": argo("a", ".", helm={"values": "image: nginx"})}
            | {"argo/b.yaml": argo("b", ".", helm={"values": "image: redis"})},
            ["Application a", "Application b"],
            id="applications-beside-their-chart",
        ),
        pytest.param(VALUES_APART, ["Application web"], id="values-that-have-a-kind"),
        pytest.param(
            {"root.yaml": argo("root", "all", helm={"values": "apps: [a, b]"}), "all/Chart.yaml": CHART}
            | {"all/templates/apps.yaml": "{{ range .Values.apps }}\n---\n" + argo("{{ . }}", "web") + "{{ end }}"}
            | {"web/pod.yaml": BAD},
            ["Application a", "Application b"],
            id="app-of-apps-chart",
        ),
        pytest.param(
            {"argocd/root.yaml": argo("root", "apps"), "apps/self.yaml": argo("argocd", "argocd")}
            | {"apps/web.yaml": argo("web", "web"), "web/pod.yaml": BAD},
            ["Application web"],
            id="argo-manages-itself",
        ),
        pytest.param(
            TWO_CLUSTERS,
            [f"Kustomization flux-system/{each}" for each in ("apps in clusters/test", "infra in clusters/prod")]
            + ["Kustomization flux-system/infra in clusters/test"],
            id="variables-of-each-cluster",
        ),
        pytest.param(
            {name: text for name, text in TWO_CLUSTERS.items() if "gotk" not in name and "infra" not in name},
            ["Kustomization flux-system/apps from clusters/test/apps.yaml"],
            id="clusters-with-no-bootstrap",
        ),
        pytest.param(
            {"apps.yaml": flux("apps", "./apps", postBuild=FROM_SETTINGS), "apps/pod.yaml": VARIABLE}
            | {"a.yaml": flux("a", "./a"), "a/b.yaml": flux("b", "./b"), "b/vars.yaml": settings("nginx")},
            ["Kustomization flux-system/apps"],
            id="variables-that-are-built-later",
        ),
    ],
)
def test_only_what_is_deployed_is_judged(check, lay_out, files, expected):
    lay_out(files)
    assert denied(check(".")) == expected


@pytest.mark.parametrize("top", ["cluster/flux-system/gotk-sync.yaml", "cluster/root.yaml", "root.yaml"])
def test_children_are_followed_only_as_their_parent_patches_them(check, lay_out, top):
    patch = [{"op": "add", "path": "/spec/images", "value": [{"name": "nginx", "digest": PINNED.split("@")[1]}]}]
    patches = [{"target": {"kind": "Kustomization", "name": "web"}, "patch": json.dumps(patch)}]
    files = {"cluster/web.yaml": flux("web", "./web"), "web/pod.yaml": GOOD.replace(PINNED, "nginx")}
    lay_out(files | {top: flux("flux-system", "./cluster", patches=patches)})
    done = check(".")
    assert (denied(done), done.json["summary"]["pass"] > 0) == ([], True)


def test_a_base_that_is_named_is_judged(check, lay_out):
    lay_out(OVERLAYS)
    assert denied(check("base", "prod/kustomization.yaml")) == ["base", "prod"]


def test_a_packaged_chart(check, write):
    with tarfile.open("web-1.0.0.tgz", "w:gz") as package:
        for name, text in {"Chart.yaml": CHART, "templates/pod.yaml": BAD}.items():
            member = tarfile.TarInfo(f"web/{name}")
            member.size = len(text)
            package.addfile(member, io.BytesIO(text.encode()))
    assert denied(check(".")) == ["web-1.0.0.tgz"]


def test_what_nothing_deploys_is_named(check, lay_out):
    lay_out(OVERLAYS | {"prod/kustomization.yaml": "resources: [../base]", "base/old/pod.yaml": BAD})
    assert check(".").json["notIncluded"] == ["base/old/pod.yaml", "part/patch.yaml"]


def test_exclusions(check, lay_out):
    lay_out(OVERLAYS | {"a.yaml": GOOD})
    done = check("--exclude", "prod", "--exclude", "test", ".")
    assert (denied(done), done.json["excluded"]) == ([], ["prod", "test"])
    done = check("--exclude", "base/pod.yaml", ".")
    assert (denied(done), done.json["excluded"]) == ([], ["base/pod.yaml"])


@pytest.mark.parametrize(
    ("files", "file", "message"),
    [
        pytest.param({"a/kustomization.yaml": "resources: [gone.yaml]"}, "a/kustomization.yaml", "gone", id="missing"),
        pytest.param({"a/kustomization.yaml": "resources: [a"}, "a/kustomization.yaml", "invalid YAML", id="broken"),
        pytest.param(
            {"a/kustomization.yaml": "resources: [../b]", "b/kustomization.yaml": "resources: [../a]"},
            "/kustomization.yaml",
            "includes itself",
            id="kustomizations-include-each-other",
        ),
        pytest.param(
            {"a/ks.yaml": flux("b", "./b"), "b/ks.yaml": flux("a", "./a")}, "/ks.yaml", "cycle", id="flux-loop"
        ),
    ],
)
def test_a_broken_entry_point_does_not_hide_the_others(check, lay_out, files, file, message):
    lay_out(files | {"ok/kustomization.yaml": "resources: [pod.yaml]", "ok/pod.yaml": BAD})
    done = check(".")
    (problem,) = done.json["problems"]
    assert (done.exit_code, done.verdicts) == (2, {DIGEST: "fail"})
    assert problem["file"].endswith(file) and message in problem["message"]


def test_a_chart_that_deploys_itself_without_end(check, lay_out):
    lay_out({"a/Chart.yaml": CHART, "a/templates/app.yaml": argo("{{ .Release.Name }}x", "a")})
    done = check(".")
    assert done.exit_code == 2 and "a deploys itself without end" in done.stderr


def test_a_graph_past_the_limit_is_refused_before_it_is_built(lay_out, check, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ENTRY_POINTS", 3)
    lay_out({f"{number}.yaml": argo(f"a{number}", "web") for number in range(4)} | {"web/pod.yaml": GOOD})
    done = check(".")
    assert done.exit_code == 2 and "more than 3 entry points" in done.stderr


def test_equal_builds_run_once_and_leave_no_thread(lay_out):
    lay_out(TWO_CLUSTERS)
    folders, told, threads = [], [], threading.active_count()

    def renderer(build, *rest):
        folders.append(build.folder)
        return render(build, *rest)

    gather(["."], renderer=renderer, progress=told.append)
    assert sorted(folders) == ["apps", "clusters/prod", "clusters/test", "infra"]
    assert (told[-1], threading.active_count()) == ("Building: 4 of 4", threads)


def test_an_entry_point_never_sees_the_objects_of_an_alternative(lay_out):
    files = {f"{each}/kustomization.yaml": "resources: [../base, ns.yaml]" for each in ("prod", "test")}
    lay_out(OVERLAYS | files | {"prod/ns.yaml": namespace("prod"), "test/ns.yaml": namespace("test")})
    lay_out({"bare/kustomization.yaml": "resources: [../base]", "pod.yaml": GOOD, "vars.yaml": settings("a")})
    inputs = gather(["."])
    entries = {piece.entry.name: piece.entry for piece in inputs.pieces}
    tiers = {
        name: [each["metadata"]["labels"]["tier"] for each in inputs.of_kind("Namespace", entry)]
        for name, entry in entries.items()
    }
    assert tiers == {"prod": ["prod"], "test": ["test"], "bare": [], "": []}
    assert len([*inputs.of_kind("ConfigMap", entries["bare"])]) == 1


def test_a_limit_range_stays_in_its_own_namespace(check, lay_out):
    spec = {"limits": [{"type": "Container", "default": {"cpu": "1", "memory": "1Gi"}}]}
    limit_range = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "all"}, "spec": spec}
    pod = GOOD.partition("      resources:")[0]
    lay_out({"range.yaml": limit_range, "a/range.yaml": limit_range, "b/pod.yaml": pod, "c/pod.yaml": pod})
    lay_out({f"{name}.yaml": argo(name, name, space) for name, space in {"a": "shop", "b": "shop", "c": "lab"}.items()})
    assert {(each["policy"], each["entry"]) for each in check(".").results} == {(LIMITS, "Application c")}


@pytest.mark.parametrize(
    ("files", "changed", "expected"),
    [
        pytest.param(OVERLAYS, "part/patch.yaml", {"prod"}, id="patch-of-a-component"),
        pytest.param(OVERLAYS, "base/pod.yaml", {"prod", "test"}, id="base"),
        pytest.param(VALUES_APART, "envs/prod.yaml", {"Application web"}, id="values"),
        pytest.param(OVERLAYS, "README.md", set(), id="no-manifest"),
        pytest.param(TWO_CLUSTERS, "apps/pod.yaml", {"apps prod", "apps test"}, id="deployed-file"),
        pytest.param(TWO_CLUSTERS, "apps/deleted.yaml", {"apps prod", "apps test"}, id="deleted-file"),
        pytest.param(TWO_CLUSTERS, "clusters/test/infra.yaml", {"flux-system test", "infra test"}, id="deployer"),
        pytest.param(
            TWO_CLUSTERS | {"clusters/prod/vars.yaml": flux("vars", "./vars"), "vars/vars.yaml": settings("a")},
            "vars/vars.yaml",
            {"vars prod", "apps prod"},
            id="variables",
        ),
    ],
)
def test_a_changed_file_reaches_its_entry_points(lay_out, files, changed, expected):
    lay_out(files | {"README.md": "kind: Pod"})
    names = {piece.entry.name for piece in gather(["."], changed=[changed]).pieces}
    assert {name.removeprefix("Kustomization flux-system/").replace("in clusters/", "") for name in names} == expected


def test_deleting_a_file_that_is_still_included_is_an_error(lay_out):
    lay_out(OVERLAYS)
    os.remove("part/patch.yaml")
    (problem,) = gather(["."], changed=["part/patch.yaml"]).problems
    assert problem.file == "part/kustomization.yaml"
