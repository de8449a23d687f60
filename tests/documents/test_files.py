import os

import pytest

from webhook.base.errors import InputError
from webhook.documents import find_files, read_bytes, read_file


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("a: 1")

    return make


def test_a_folder_gives_its_yaml_and_json_in_order(make):
    make("b.yml", "a/z.json", "a/C.YAML", "notes.txt", "._b.yml", ".git/x.yaml", "node_modules/x.json", ".k/x.yaml")
    assert find_files(["."]) == ["a/C.YAML", "a/z.json", "b.yml"]
    assert find_files(["."], hidden=True) == [".k/x.yaml", "a/C.YAML", "a/z.json", "b.yml"]
    assert find_files(["notes.txt", "b.yml", ".", ".k"]) == ["notes.txt", "b.yml", "a/C.YAML", "a/z.json", ".k/x.yaml"]
    assert find_files(["."], whole=lambda names: "z.json" in names) == ["a", "b.yml"]


def test_a_configmap_mount_gives_each_file_once(make):
    make("m/..2027_01_02/a.yaml", "m/..2027_01_02/sub/b.yaml", "m/..2026_12_31/a.yaml")
    os.symlink("..2027_01_02", "m/..data")
    os.symlink("..data/a.yaml", "m/a.yaml")
    os.symlink("..data/sub", "m/sub")
    assert find_files(["m"], hidden=True) == ["m/a.yaml", "m/sub/b.yaml"]


def test_loops_and_pipes_do_not_hang(make):
    make("a/x.yaml")
    os.symlink("..", "a/up")
    os.symlink("self", "a/self")
    os.mkfifo("a/pipe.yaml")
    assert find_files(["."]) == ["a/x.yaml"]


def test_a_file_is_read_whole_though_a_read_gives_less(tmp_path, monkeypatch):
    (tmp_path / "a.yaml").write_bytes(b"a: 1\nb: 2\n")
    read = os.read
    monkeypatch.setattr(os, "read", lambda descriptor, size: read(descriptor, 5))
    assert read_bytes(tmp_path / "a.yaml") == b"a: 1\nb: 2\n"


def test_what_cannot_be_read_is_an_error(make):
    make("deploy.yaml")
    with pytest.raises(InputError, match=r'did you mean "deploy\.yaml"'):
        read_file("deploy.yml")
    os.symlink("gone", "link.yaml")
    with pytest.raises(InputError, match="link to something that does not exist"):
        find_files(["."])
