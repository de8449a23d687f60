"""Where a repository starts, and which files belong to it."""

import os
from pathlib import Path

import pytest

from tests.support.git import commit, git
from webhook.base.errors import InputError
from webhook.manifests.repository.files.tree import Repository


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "repo").mkdir()
    monkeypatch.chdir(tmp_path / "repo")


def touch(*names, text=""):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def test_files_are_those_that_git_sees():
    touch("tracked.out.yaml", "build/tracked.yaml")
    commit()
    touch(".gitignore", text="*.out.yaml\nbuild/\n")
    touch("new/.gitignore", text="!keep.out.yaml\n/local.yaml\n")
    touch(".git/info/exclude", text="mine.yaml\n")
    touch("a.out.yaml", "build/b.yaml", "mine.yaml", "only/c.out.yaml", "new/é.out.yaml")
    touch("new/keep.out.yaml", "new/local.yaml", "new/deep/local.yaml")
    kept = ["build/tracked.yaml", "new/deep/local.yaml", "new/keep.out.yaml", "tracked.out.yaml"]
    assert Repository.around(["."]).files(".", (".yaml",)) == kept
    assert Repository.around(["only"]).files("only") == ["only/c.out.yaml"]
    assert Repository.around(["mine.yaml"]).files("mine.yaml") == ["mine.yaml"]


def test_without_git_nothing_is_left_out_and_the_user_is_told(monkeypatch):
    touch(".gitignore", "a.yaml", text="a.yaml")
    commit()
    monkeypatch.setenv("PATH", "")
    repository = Repository.around(["."])
    assert repository.files(".", (".yaml",)) == ["a.yaml"]
    assert "git is not on PATH" in repository.warnings[0].message


def test_the_root_is_found_from_below_and_confines_links(monkeypatch):
    touch("apps/web/a.yaml", "../outside/b.yaml")
    os.symlink("../../outside", "apps/link")
    commit()
    monkeypatch.chdir("apps")
    repository = Repository.around(["web"])
    assert repository.root == ".."
    assert repository.resolve("./apps/web", near="web/a.yaml") == "web"
    assert repository.resolve("../outside", near="web/a.yaml") is None
    assert not any(map(repository.contains, ["link/b.yaml", "../.git/config", "../../repository"]))
    assert repository.files(".") == ["link", "web/a.yaml"]


def test_only_an_overlay_outside_git_reaches_bases_above_it(monkeypatch):
    touch("base/kustomization.yaml", "overlays/prod/kustomization.yaml", "notes.txt")
    monkeypatch.chdir("overlays")
    assert Repository.around(["prod"]).contains("../base")
    assert not Repository.around(["prod"]).contains("../notes.txt")
    assert not Repository.around(["."]).contains("../base")


@pytest.mark.parametrize(
    ("where", "pattern", "path", "excluded"),
    [
        (".", "vendor", "apps/vendor/a.yaml", True),
        (".", "apps/*/a.yaml", "apps/vendor/a.yaml", True),
        (".", "./apps/vendor/", "apps/vendor", True),
        (".", "apps/vendor/**", "apps/vendor/a.yaml", True),
        (".", "/vendor", "apps/vendor/a.yaml", False),
        (".", "vend", "apps/vendor/a.yaml", False),
        (".", "repo", "apps/vendor/a.yaml", False),
        ("apps", "vendor/a.yaml", "vendor/a.yaml", True),
        ("apps", "./vendor", "vendor/a.yaml", True),
        ("apps", "apps/vendor", "vendor/a.yaml", True),
        ("apps/vendor", "../vendor/*.yaml", "a.yaml", True),
        ("..", "repo/apps/vendor", "repo/apps/vendor/a.yaml", True),
        ("..", "apps/vendor", "repo/apps/vendor/a.yaml", True),
    ],
)
def test_exclusion(monkeypatch, where, pattern, path, excluded):
    touch("apps/vendor/a.yaml", ".admit.yaml")
    monkeypatch.chdir(where)
    assert Repository.around([path], [pattern]).is_excluded(path) == excluded


def test_a_bad_pattern_is_an_input_error():
    with pytest.raises(InputError, match="cannot exclude by this pattern"):
        Repository.around(["."], ["a\\"]).is_excluded("a")


def test_own_addresses():
    commit()
    assert Repository.around(["."]).identity.is_own("https://example.com/team/fleet") is None
    git("remote", "add", "origin", "git@example.com:fork/Fleet.git")
    assert Repository.around(["."]).identity.is_own("https://example.com/team/fleet/")
    assert Repository.around(["."]).identity.is_own("https://example.com/team/fleet-apps") is False
