import asyncio
import json

import pytest

from tests.support.registry import AUTH
from webhook.registry import credentials


@pytest.fixture
def login(tmp_path):
    def login(registry="r.test"):
        [only] = asyncio.run(credentials.logins_for(registry, tmp_path / "config.json"))
        return only

    return login


@pytest.mark.parametrize(
    ("key", "registry", "used"),
    [
        ("https://R.test/v2/", "r.test", True),
        ("r.test", "r.test:5000", False),
        ("r.test", "a.r.test", False),
        ("r.test.example", "r.test", False),
        ("docker.io", "docker.io", True),
        ("registry-1.docker.io", "registry-1.docker.io", True),
        ("https://index.docker.io/v1/", "r.test", False),
        ("https://index.docker.io/v1/access-token", "docker.io", False),
        ("", "r.test", False),
    ],
)
def test_an_entry_is_for_its_own_host(docker, login, key, registry, used):
    docker(auths={key: {"auth": AUTH}})
    assert login(registry).basic == (f"Basic {AUTH}" if used else "")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it(tmp_path, login, encoding):
    text = json.dumps({"auths": {"r.test": {"auth": AUTH}, "a": None}, "credHelpers": None}, indent=1)
    (tmp_path / "config.json").write_text(text, encoding, newline="\r\n")
    assert login().basic == f"Basic {AUTH}"


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("", "run docker login r.test"),
        ('{"auths": {"r.test": {"identitytoken": "\\ud800"}}}', "not a valid Docker config"),
        ("{s3cret", "not a valid Docker config"),
        ('{"auths": ["s3cret"]}', "not a valid Docker config"),
        ('{"auths": {"r.test": {"auth": "s3cret!"}}}', "is not base64"),
        ('{"credsStore": "../x"}', "not the name of a credential helper"),
    ],
)
def test_a_bad_config(tmp_path, login, text, note):
    (tmp_path / "config.json").write_text(text)
    assert note in login().note


@pytest.mark.parametrize(
    ("script", "note"),
    [
        ("echo s3cret; echo s3cret >&2; exit 3", "failed with exit status 3"),
        ("echo s3cret", "did not print credentials"),
        ("exec yes s3cret", "printed more than 1 MiB"),
        ("exec sleep 60", "took more than 0.5 s"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_bad_helper(docker, helper, login, monkeypatch, capfd, script, note):
    monkeypatch.setattr("webhook.registry.helper.SECONDS", 0.5)
    helper("x", script)
    docker(credsStore="x")
    assert login() == credentials.Login(f"no credentials were sent, since docker-credential-x {note}")
    assert capfd.readouterr() == ("", "")


def test_a_config_that_is_not_text(tmp_path, login):
    (tmp_path / "config.json").write_bytes(b"\xff\xfe\0\xd8\x80")
    assert "not a valid Docker config" in login().note


def test_a_store_with_nothing_leaves_it_to_the_file(docker, helper, login, tmp_path):
    helper("x", f"cat >{tmp_path}/asked; echo credentials not found in native keychain; exit 1")
    docker(credsStore="x", auths={"docker.io": {"auth": AUTH}})
    assert login("docker.io").basic == f"Basic {AUTH}"
    assert (tmp_path / "asked").read_text() == "https://index.docker.io/v1/"
