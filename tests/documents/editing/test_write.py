import os

import pytest

from webhook.documents.editing import EditError, rewrite


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.yaml").write_bytes(b"old")
    return tmp_path / "a.yaml"


def test_the_file_is_replaced_in_one_step_and_keeps_its_mode(file):
    file.chmod(0o750)
    with file.open("rb") as reader:
        rewrite(str(file), b"old", b"new")
        assert reader.read() == b"old"
    assert (file.read_bytes(), file.stat().st_mode & 0o7777, os.listdir(file.parent)) == (b"new", 0o750, ["a.yaml"])


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        (lambda file: file.symlink_to(file.rename(file.with_name("b"))), "symbolic link"),
        (lambda file: file.with_name("b").hardlink_to(file), "hard link"),
        (lambda file: file.chmod(0o444), "read-only"),
        (lambda file: file.write_bytes(b"newer"), "changed since"),
    ],
)
def test_a_surprise_is_refused(file, prepare, reason):
    prepare(file)
    before = file.read_bytes()
    with pytest.raises(EditError, match=reason):
        rewrite(str(file), b"old", b"new")
    assert file.read_bytes() == before


def test_a_failed_write_leaves_nothing_behind(file, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", fail)
    with pytest.raises(EditError, match="no space left"):
        rewrite(str(file), b"old", b"new")
    assert (file.read_bytes(), os.listdir(file.parent)) == (b"old", ["a.yaml"])
