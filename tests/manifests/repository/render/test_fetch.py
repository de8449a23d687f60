"""`--fetch`, against a git server, a chart repository and a registry on the loopback address."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.admit import run_admit
from tests.support.builds import WRITTEN, chart, config_map, objects, rendered, write
from tests.support.registry import Registry
from webhook.base.errors import InputError
from webhook.manifests.repository.model import ChartBuild, NotRenderedError, RemoteChart
from webhook.manifests.repository.render import cache, programs
from webhook.manifests.repository.render.remote import GitBase, git_base

K = "kustomization.yaml"
BASE = {f"base/{K}": {"resources": ["map.yaml"]}, "base/map.yaml": config_map("m", a="1")}


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout.strip()


@pytest.fixture(autouse=True)
def _own_run():
    next_run()
    yield
    next_run()


def next_run():
    cache._for_this_run().cleanup()
    cache._for_this_run.cache_clear()
    cache._failures.clear()


def commit(server, files):
    folder = server.folder / "team" / "repo"
    write(files, folder)
    git = ("git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com")
    for command in (("init", "-qb", "main"), ("add", "-A"), ("commit", "-qm", "Change")):
        run(*git, *command)
    return run(*git, "rev-parse", "HEAD")


def publish(server, *versions):
    for version in versions:
        write(chart("c", {"values.yaml": {"version": version}}, version=version), server.folder)
        run("helm", "package", "c", cwd=server.folder)
    run("helm", "repo", "index", server.folder)


def remote(url, version):
    return ChartBuild(chart=RemoteChart(url, "c", version), written=WRITTEN)


def version_of(build):
    return json.loads(objects(build, fetch=True)[0]["data"]["values"])["version"]


def test_every_remote_part_is_named_with_its_line(server):
    write(chart("charts/c", dependencies=[{"name": "d", "version": "1.x", "repository": server.url}]))
    own = {"resources": [f"{server.url}/team/repo//base?ref=main", f"{server.url}/a.yaml"]}
    write({K: own | {"helmCharts": [{"name": "c"}, {"name": "e", "repo": server.url, "version": "2.0.0"}]}})
    with pytest.raises(NotRenderedError) as raised:
        objects(".")
    assert [(each.file, each.line, each.message.replace(server.url, "URL")) for each in raised.value.problems] == [
        (K, 2, "the remote base URL/team/repo//base?ref=main was not fetched"),
        (K, 3, "the remote file URL/a.yaml was not fetched"),
        ("charts/c/Chart.yaml", 5, "the remote chart d 1.x from URL was not fetched"),
        (K, 6, "the remote chart e 2.0.0 from URL was not fetched"),
    ]
    assert server.requests == []


@pytest.mark.slow
@pytest.mark.parametrize("folder", [".", "app"])
def test_both_ways_out_that_the_report_names(server, folder):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}
    commit(server, BASE | {"base/map.yaml": pod | {"spec": {"containers": [{"name": "c", "image": "c"}]}}})
    write({f"{folder}/{K}": {"resources": [f"{server.url}/team/repo//base"]}})
    write({f"other/{K}": {"resources": ["map.yaml"]}, "other/map.yaml": config_map("other")})
    unseen = run_admit("check", ".")
    assert unseen.returncode == 3 and server.requests == []
    assert run_admit("check", ".", "--exclude", unseen.stdout.partition("--exclude ")[2].split()[0]).returncode == 0
    assert run_admit("check", ".", "--fetch").returncode == 1


def test_a_commit_is_fetched_once_and_a_branch_once_a_run(server, monkeypatch, repository):
    first = commit(server, BASE)
    write({f"{ref}/{K}": {"resources": [f"{server.url}/team/repo//base?ref={ref}"]} for ref in (first, "main")})
    with monkeypatch.context() as in_a_hook, ThreadPoolExecutor() as pool:
        in_a_hook.setenv("GIT_INDEX_FILE", str(repository / "index"))
        for [found] in pool.map(lambda folder: rendered(folder, fetch=True), [first, "main", "main"]):
            assert found.value == config_map("m", a="1") and found.file in (f"{first}/{K}", f"main/{K}")
    assert sum("info/refs" in each for each in server.requests) == 2
    assert not os.path.exists("index")
    commit(server, {"base/map.yaml": config_map("m", a="2")})
    next_run()
    server.requests.clear()
    assert objects(first, fetch=True) == [config_map("m", a="1")] and server.requests == []
    assert objects("main", fetch=True) == [config_map("m", a="2")]


def test_a_fetched_base_is_confined_to_itself(server, repository):
    write({"own.yaml": config_map("own"), K: {"resources": [f"{server.url}/team/repo/base"]}})
    commit(server, BASE | {"base/map.yaml": repository / "own.yaml"})
    with pytest.raises(
        InputError, match=rf"^{K}:2:5: error: in the remote base, base/{K}:2: base/map.yaml lies outside"
    ):
        objects(".", fetch=True)


def test_git_has_the_users_credentials_and_messages_do_not(server):
    commit(server, BASE)
    server.login = "me:swordfish"
    write({K: {"resources": [server.url.replace("//", "//me:wrong-word@") + "/team/repo//base?token=wrong-word"]}})
    with pytest.raises(NotRenderedError, match="could not be fetched") as raised:
        objects(".", fetch=True)
    assert "wrong-word" not in str(raised.value)
    write({".gitconfig": "[credential]\nhelper = store\n"}, Path.home())
    write({".git-credentials": server.url.replace("//", "//me:swordfish@") + "\n"}, Path.home())
    write({K: {"resources": [f"{server.url}/team/repo//base"]}})
    assert objects(".", fetch=True) == [config_map("m", a="1")]


def test_an_address_is_never_an_option_or_a_command(server, repository):
    commit(server, BASE)
    touch = f"touch%20{repository}/ran"
    for address in (
        f"ext::sh -c {touch}",
        f"git::ext://{touch}",
        f"file://{server.folder}/team/repo//base",
        f"ssh://-oProxyCommand={touch}/team/repo",
        f"{server.url}/team/repo//base?ref=--upload-pack={touch}",
        f"{server.url}/team/repo//base?ref=main:refs/heads/x",
    ):
        write({K: {"resources": [address]}})
        with pytest.raises(InputError, match=r"are fetched|no git repository's address|does not exist"):
            objects(".", fetch=True)
    for fields in (("--help", "c"), (f"file://{server.folder}", "c"), (server.url, "--untar"), (server.url, "../c")):
        with pytest.raises(NotRenderedError, match=r"are fetched|no chart's name"):
            objects(ChartBuild(chart=RemoteChart(*fields)), fetch=True)
    assert server.requests == [] and not os.path.exists("ran")


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("github.com/a/b/c/d?ref=v1", ("https://github.com/a/b", "v1", "c/d")),
        ("git::https://example.com/a/b/c.git/d?version=x/y&timeout=9", ("https://example.com/a/b/c.git", "x/y", "d")),
        ("https://example.com/a/b/c//d", ("https://example.com/a/b/c", "HEAD", "d")),
        ("https://example.com/a/b/_git/c/d", ("https://example.com/a/b/_git/c", "HEAD", "d")),
        ("git@example.com:a/b.git//c", ("git@example.com:a/b.git", "HEAD", "c")),
        ("ssh://git@example.com:22/a/b", ("ssh://git@example.com:22/a/b", "HEAD", "")),
    ],
)
def test_git_addresses(address, expected):
    assert git_base(address) == GitBase(*expected)


def test_files(server):
    write({"v1.0.0/map.yaml": config_map("m", a="1"), "patch": config_map("m", a="2")}, server.folder)
    write({K: {"resources": [f"{server.url}/v1.0.0/map.yaml"], "patches": [{"path": f"{server.url}/patch"}]}})
    for _ in range(2):
        assert objects(".", fetch=True) == [config_map("m", a="2")]
        next_run()
    assert server.requests == ["/v1.0.0/map.yaml", "/patch", "/patch"]


@pytest.mark.slow
def test_a_chart_repository(server, each_helm):
    publish(server, "1.0.0", "1.1.0", "2.0.0")
    assert [version_of(remote(server.url, each)) for each in ("1.0.0", ">=1.0.0 <2", "")] == ["1.0.0", "1.1.0", "2.0.0"]
    next_run()
    server.requests.clear()
    needs = {"name": "c", "repository": server.url}
    lock = {"Chart.lock": {"dependencies": [needs | {"version": "1.0.0"}]}}
    write(chart("top", lock, dependencies=[needs | {"version": "1.x"}]))
    assert version_of(ChartBuild(chart="top")) == "1.0.0" and server.requests == []


@pytest.mark.slow
def test_helm_has_the_users_credentials(server, each_helm):
    publish(server, "1.0.0")
    server.login = "me:swordfish"
    with pytest.raises(NotRenderedError, match=r"release.yaml:2.* could not be fetched: .*401"):
        version_of(remote(server.url, "1.0.0"))
    assert os.listdir(Path.home() / ".cache/admit/fetched") == []
    next_run()
    run("helm", "repo", "add", "ours", server.url, "--username=me", "--password=swordfish")
    assert version_of(remote(server.url + "/", "1.0.0")) == version_of(remote("@ours", "")) == "1.0.0"


@pytest.mark.slow
def test_a_registry(server, each_helm, tmp_path):
    publish(server, "1.0.0")
    with Registry(tmp_path / "registry") as registry:
        url = f"oci://{registry.host}/charts"
        push = ["helm", "push", "--plain-http", server.folder / "c-1.0.0.tgz", url]
        said = subprocess.run(push, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
        digest = said.partition("Digest: ")[2].split()[0]
        assert {version_of(remote(url, version)) for version in ("1.0.0", "1.x", digest)} == {"1.0.0"}


@pytest.mark.slow
def test_size_and_time_are_bounded(server, monkeypatch):
    commit(server, BASE | {"large.yaml": "#" * 2**21})
    monkeypatch.setattr(programs, "MAX_BYTES", 2**20)
    for path in ("team/repo//base", "team/repo/large.yaml"):
        write({K: {"resources": [f"{server.url}/{path}"]}})
        with pytest.raises(NotRenderedError, match="larger than 1 MiB"):
            objects(".", fetch=True)
    monkeypatch.setattr(programs, "MAX_SECONDS", 0.1)
    server.answering.clear()
    with pytest.raises(NotRenderedError, match=r"took more than 0\.1 s"):
        version_of(remote(server.url, "1.0.0"))
