"""Which sources are taken for this repository, and that no other is judged from its files."""

import json
import shutil

import pytest

from tests.check.examples import GOOD
from tests.support.flux import generator, kustomization, release, source
from tests.support.git import commit, git
from webhook.manifests.inputs import gather
from webhook.manifests.repository.files.addresses import address_of

pytestmark = pytest.mark.usefixtures("renderers")

ACME, ME, STRANGER = (f"https://github.com/{owner}/infra" for owner in ("acme", "me", "stranger"))
OTHER = "https://github.com/stranger/tools"
CHART = "apiVersion: v2\nname: apps\nversion: 1.0.0\n"


def argo(name, url, path):
    spec = {"source": {"repoURL": url, "path": path}}
    return [{"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name}, "spec": spec}]


def application_set(name, url, path):
    [template] = argo(name, url, "{{path}}")
    spec = {"generators": [{"git": {"repoURL": url, "directories": [{"path": f"{path}/*"}]}}], "template": template}
    return [template | {"kind": "ApplicationSet", "spec": spec}]


def flux(name, url, path, /, kind="GitRepository", **spec):
    spec = spec or {"url": url}
    return [kustomization(name, path=path, sourceRef={"kind": kind, "name": name}), source(kind, name, **spec)]


def text_of(objects):
    return "\n---\n".join(map(json.dumps, objects))


@pytest.fixture
def repository(write):
    """Commits a file for each deployer, and a pod in the folders `a`, `b` and `c`."""

    def repository(remotes, *deployers):
        for folder in "abc":
            write(f"{folder}/pod/pod.yaml", GOOD)
        for objects in deployers:
            write(f"deployers/{objects[0]['metadata']['name']}.yaml", text_of(objects))
        commit()
        for number, url in enumerate(remotes):
            git("remote", "add", f"r{number}", url)

    return repository


def followed(*paths, **options):
    """The names of the deployers that were given this repository's files. The rest must have been no error."""
    inputs = gather(paths or ["."], **options)
    assert not inputs.problems
    return {each.split()[1].split("/")[-1] for each in inputs.entries if " " in each}


@pytest.mark.parametrize(
    "spellings",
    [
        "https://github.com/acme/infra git@GitHub.com:Acme/Infra.git ssh://git@github.com:22/acme/infra.git/",
        "https://github.com/acme/infra ssh://git@ssh.github.com:443/acme/infra https://u:p/w@github.com/acme/infra?a=b",
        "github.com:acme/infra ssh://git@github.com:acme/infra http://www.github.com:80/acme//infra",
        "https://o@dev.azure.com/o/p/_git/r git@ssh.dev.azure.com:v3/o/p/r https://o.visualstudio.com/p/_git/r",
        "https://git.example/scm/team/infra.git ssh://git@git.example:7999/team/infra.git",
        "/srv/infra.git file:///srv/infra",
    ],
)
def test_the_spellings_of_one_address(spellings):
    [address] = set(map(address_of, spellings.split()))
    assert address not in map(address_of, (STRANGER, "https://gitlab.com/acme/infra", "https://git.example/infra"))


CASES = {
    "a-deployer-names-the-remote": (["git@github.com:Acme/infra.git"], [(ACME, "a"), (STRANGER, "b")], "0"),
    "also-on-another-host": ([ACME], [(ACME, "a"), ("https://gitlab.com/acme/infra", "b")], "0"),
    "fork": ([ME], [(ACME, "a"), ("ssh://git@github.com:22/acme/infra.git", "b")], "01"),
    "fork-and-two-namesakes": ([ME], [(ACME, "a"), (STRANGER, "b")], ""),
    "fork-with-its-upstream": ([ME, ACME], [(ACME, "a"), (STRANGER, "b")], "0"),
    "all-are-remotes": ([ACME, STRANGER], [(ACME, "a"), (STRANGER, "b")], "01"),
    "fork-and-a-namesake-with-no-path-here": ([ME], [(ACME, "a"), (STRANGER, "absent")], "0"),
    "only-a-namesake-with-no-path-here": ([ACME], [(STRANGER, "absent")], ""),
    "an-alias-for-the-host": (["git@work:acme/infra"], [(ACME, "a"), (STRANGER, "b")], "0"),
    "no-remote": ([], [(ACME, "a"), (OTHER, "absent")], "0"),
    "no-remote-and-two-namesakes": ([], [(ACME, "a"), (STRANGER, "b")], ""),
    "no-remote-and-most-paths": ([], [(ACME, "a"), (ACME, "b"), (OTHER, "c")], "01"),
}


@pytest.mark.parametrize("deployer", [argo, flux, application_set])
@pytest.mark.parametrize("order", ["xyz", "zyx"])
@pytest.mark.parametrize("case", CASES)
def test_which_addresses_are_this_repository(case, order, deployer, repository, check):
    remotes, sources, own = CASES[case]
    repository(remotes, *(deployer(name, *each) for name, each in zip(order, sources, strict=False)))
    expected = {order[int(number)] for number in own}
    assert followed() == expected
    done = check(".")
    others = {f"deployers/{name}.yaml" for name in set(order[: len(sources)]) - expected}
    assert {each["file"] for each in done.json.get("notRendered", ())} == others
    assert done.exit_code == (3 if others else 0)


@pytest.mark.parametrize("deployer", [argo, flux])
def test_what_is_looked_at_changes_no_answer(deployer, repository, check, write):
    repository([ACME], deployer("own", ACME, "a"))
    file = write("deployers/other.yaml", text_of(deployer("other", STRANGER, "b")))
    for arguments in ([file], [".", "--exclude", "own.yaml"], ["--changed", file], [".", "--since", "HEAD"]):
        done = check(*arguments)
        [problem] = done.json["notRendered"]
        assert (done.exit_code, problem["file"]) == (3, file) and "git remote add" in str(problem)


def test_deployers_that_only_a_build_gives_are_evidence(repository, write):
    template = text_of(argo("{{ . }}", "https://github.com/{{ . }}/infra", "a/pod"))
    write("apps/Chart.yaml", CHART)
    write("apps/templates/all.yaml", '{{ range list "stranger" "acme" }}\n---\n' + template + "\n{{ end }}")
    repository([ACME])
    assert followed() == followed(changed=["a/pod/pod.yaml"]) == {"acme"}


def test_links_and_values_are_no_evidence(repository):
    [application] = argo("own", ACME, "a")
    application["spec"]["info"] = [{"url": ME}]
    [chart] = argo("chart", STRANGER, "")
    chart["spec"]["source"] |= {"chart": "web", "helm": {"valuesObject": {"repoURL": ME}}}
    repository([ME], [application], [chart])
    assert followed() == {"own", "chart"}


@pytest.mark.parametrize(
    ("remotes", "bootstrap", "other", "expected"),
    [
        ([ME], ACME, STRANGER, {"flux-system"}),
        ([], ACME, STRANGER, {"flux-system"}),
        ([ME], "https://mirror.example/fleet", OTHER, {"flux-system"}),
        ([ME, OTHER], ACME, OTHER, {"flux-system", "other"}),
        ([ME], ACME, f"{ACME}.git", {"flux-system", "other"}),
        ([ACME], STRANGER, ACME, {"other"}),
        ([ACME], OTHER, ACME, {"other"}),
    ],
)
@pytest.mark.parametrize("deployer", [argo, flux])
def test_flux_system_yields_only_to_a_remote(remotes, bootstrap, other, expected, deployer, repository):
    repository(remotes, flux("flux-system", bootstrap, "a"), deployer("other", other, "b"))
    assert followed() == expected


def test_with_no_remote_the_folders_name_tells_and_a_repository_may_hold_others(repository, write, tmp_path):
    for name in ("one", "two"):
        write(f"{name}/web/pod.yaml", GOOD)
        write(f"{name}/app.yaml", text_of(argo(name, f"https://git.example/{name}", "web")))
    own = f"https://git.example/{tmp_path.name}"
    assert followed() == {"one", "two"}
    repository([], argo("own", own, "a"), argo("x", OTHER, "b"), argo("y", OTHER, "c"))
    assert followed("deployers") == {"own"}


@pytest.mark.parametrize(("remote", "status"), [(ACME, 2), (ME, 3)])
@pytest.mark.parametrize("deployer", [argo, flux])
def test_a_deleted_path_fails_a_change(remote, status, deployer, repository, check):
    repository([remote], deployer("own", ACME, "a"))
    shutil.rmtree("b")
    assert check("--changed", "b/pod/pod.yaml").exit_code == 0
    shutil.rmtree("a")
    assert check("--changed", "a/pod/pod.yaml").exit_code == check(".", "--since", "HEAD").exit_code == status


@pytest.mark.parametrize(("remote", "status"), [(ACME, 2), (ME, 3)])
def test_a_missing_chart_or_copy_is_a_mistake_only_in_a_remote(remote, status, repository, check):
    reference = {"kind": "GitRepository", "name": "it"}
    made = kustomization("made", path="./", sourceRef={"kind": "ExternalArtifact", "name": "made"})
    copies = generator(("@repo/absent/**", "@artifact/"), origin=reference)
    chart = release(chart={"spec": {"chart": "absent", "sourceRef": reference}})
    repository([remote], [made, copies, chart, source("GitRepository", "it", url=ACME)])
    done = check(".")
    assert (done.exit_code, len(done.json["problems" if status == 2 else "notRendered"])) == (status, 2)


@pytest.mark.parametrize(
    ("kind", "spec", "is_own"),
    [
        ("OCIRepository", {"url": "oci://ghcr.io/acme/infra/apps"}, True),
        ("OCIRepository", {"url": "oci://ghcr.io/stranger/infra"}, False),
        ("OCIRepository", {"url": "oci://ghcr.io/acme/shop"}, False),
        ("Bucket", {"endpoint": "s3.example", "bucketName": "acme-infra"}, True),
        ("Bucket", {"endpoint": "s3.example", "bucketName": "vendor"}, False),
        ("GitRepository", {"url": "https://${HOST}/acme/infra"}, True),
        ("GitRepository", {"url": "https://${HOST}/acme/shop"}, False),
    ],
)
@pytest.mark.parametrize(("remotes", "name"), [([], "flux-system"), ([ACME], "own")])
def test_a_path_is_not_enough_where_git_deploys_the_repository(kind, spec, is_own, remotes, name, repository):
    repository(remotes, flux(name, ACME, "a"), flux("it", "", "b", kind, **spec))
    assert ("it" in followed()) == is_own


def test_an_artifact_can_be_all_that_deploys_it_or_be_named_as_a_remote(repository, write):
    url = "oci://registry.example/manifests"
    repository([ACME], flux("it", url, "b", "OCIRepository"))
    assert followed() == {"it"}
    write("own.yaml", text_of(flux("own", ACME, "a")))
    assert followed() == {"own"}
    git("remote", "add", "artifact", url)
    assert followed() == {"own", "it"}


def test_a_source_that_is_defined_outside_the_paths_keeps_its_address(repository):
    deployer, definition = flux("it", OTHER, "b")
    repository([ACME], [deployer], [source("GitRepository", "x"), definition])
    assert followed("deployers/it.yaml") == set()


def test_optional_values_in_a_repository_that_nothing_ties_to_this_one_are_not_skipped(repository, write, check):
    write("chart/Chart.yaml", CHART)
    write("chart/templates/pod.yaml", GOOD)
    helm = {"valueFiles": ["$values/prod.yaml"], "ignoreMissingValueFiles": True}
    repository([])
    for url, status in ((ACME, 0), (OTHER, 3)):
        sources = [{"repoURL": ACME, "path": "chart", "helm": helm}, {"repoURL": url, "ref": "values"}]
        write("app.yaml", argo("web", ACME, "")[0] | {"spec": {"sources": sources}})
        assert check(".").exit_code == status
