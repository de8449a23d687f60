"""Against a real registry."""

import json
import shutil

import pytest

from tests.cluster.servers import proxy
from tests.support import free_port
from tests.support.registry import AUTH, IDENTITY_TOKEN, PASSWORD, USER, Registry
from webhook.registry.pin import pin_images


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("tokens"), "token") as registry:
        yield registry


@pytest.fixture(scope="module")
def basic(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("basic"), "basic") as registry:
        yield registry


@pytest.fixture(params=["basic", "tokens"])
def registry(request):
    return request.getfixturevalue(request.param)


def test_tags_are_kept_and_each_reference_has_its_own_outcome(registry, docker):
    docker(auths={registry.host: {"auth": AUTH}})
    app, dead = f"{registry.host}/team/app", f"127.0.0.1:{free_port()}"
    one, index, latest = (registry.push("team/app", *how) for how in (["1"], ["2", 2], ["latest"]))
    expected = {
        f"{app}:1": f"{app}:1@{one}",
        f"{app}:2": f"{app}:2@{index}",
        app: f"{app}:latest@{latest}",
        f"{dead}/app:1@{one}": f"{dead}/app:1@{one}",
        f"{app}:3": f"not found: {registry.host} has no team/app:3",
        f"{dead}/app:1": f"could not reach {dead}: no connection could be made",
        "127.0.0.1:99999/app": "the image's registry is not a valid host and port",
        "${IMAGE}": "not an image reference: expected [registry/]repository[:tag][@digest]",
    }
    assert {name: str(result) for name, result in pin_images(expected).items()} == expected


def test_missing_and_wrong_credentials_are_not_allowed(registry, docker, pinned, tmp_path):
    registry.push("team/app", "1")
    image = f"{registry.host}/team/app:1"
    refused = f"NotAllowedError: not allowed to pull {registry.host}/team/app, or it does not exist: "
    docker(auths={"127.0.0.1": {"auth": AUTH}, "127.0.0.1:1": {"auth": AUTH}})
    assert pinned(image) == f"{refused}there are no credentials for it; run docker login {registry.host}"
    docker(auths={registry.host: {"username": USER, "password": "s3cret-old"}})
    assert pinned(image) == f"{refused}the credentials in {tmp_path}/config.json were refused"


def test_a_helper_is_run_once_for_all_repositories(registry, docker, helper, tmp_path):
    expected = {f"{registry.host}/team/r{n}:1": registry.push(f"team/r{n}", "1") for n in range(3)}
    helper("x", f"""echo "$1 $(cat)" >>{tmp_path}/runs; echo '{{"Username":"{USER}","Secret":"{PASSWORD}"}}'""")
    docker(credHelpers={registry.host: "x"}, credsStore="absent")
    assert pin_images(expected) == {name: f"{name}@{digest}" for name, digest in expected.items()}
    assert (tmp_path / "runs").read_text() == f"get {registry.host}\n"


def test_identity_tokens(tokens, docker, helper, pinned):
    digest, image = tokens.push("team/app", "1"), f"{tokens.host}/team/app:1"
    docker(auths={tokens.host: {"identitytoken": IDENTITY_TOKEN}})
    assert pinned(image) == digest
    helper("x", f"""echo '{{"Username":"<token>","Secret":"{IDENTITY_TOKEN}"}}'""")
    docker(credsStore="x")
    assert pinned(image) == digest


def test_public_images_share_one_token_and_outlast_a_broken_helper(tokens, docker, pinned):
    docker(credsStore="absent")
    expected = {f"{tokens.host}/public/app:{n}": tokens.push("public/app", str(n)) for n in range(20)}
    tokens.realm.asked.clear()
    assert pin_images(expected) == {name: f"{name}@{digest}" for name, digest in expected.items()}
    assert len(tokens.realm.asked) == 1
    assert pinned(f"{tokens.host}/team/app:1").endswith("since docker-credential-absent is not installed")


@pytest.mark.parametrize("right", [0, 1, 2, None])
def test_each_of_a_hosts_credentials_is_tried(registry, tmp_path, pinned, right):
    digest = registry.push("team/app", "1")
    entries = [{"auth": AUTH} if number == right else {"username": f"robot{number}"} for number in range(3)]
    by_path = {f"{registry.host}/one": entries[0], f"{registry.host}/two": entries[1]}
    for name, auths in {"a": by_path, "b": {registry.host: entries[2]}}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / ".dockerconfigjson").write_text(json.dumps({"auths": auths}))
    found = pinned(f"{registry.host}/team/app:1", pull_secrets=tmp_path)
    assert found.endswith("b/.dockerconfigjson were refused" if right is None else digest)


def test_a_private_ca(tmp_path, docker, pinned):
    with Registry(tmp_path / "registry", "basic", tls=True) as registry:
        docker(auths={registry.host: {"auth": AUTH}})
        digest, image = registry.push("app", "1"), f"{registry.host}/app:1"
        assert f"could not reach {registry.host}: its certificate is not trusted" in pinned(image)
        named = registry.host.replace("127.0.0.1", "localhost")
        for host in (registry.host, named):
            (tmp_path / "certs.d" / host).mkdir(parents=True)
            shutil.copy(registry.ca, tmp_path / "certs.d" / host)
        assert pinned(image) == digest
        # The connection is made to an address, but the certificate must have the name.
        assert "not valid for 'localhost'" in pinned(f"{named}/app:1")
        (tmp_path / "certs.d" / registry.host / "ca.crt").write_text("nothing")
        assert pinned(image).endswith("ca.crt is not a PEM certificate")


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_through_a_proxy(tmp_path, docker, pinned, monkeypatch, scheme):
    with Registry(tmp_path / "certs.d" / "registry.test", "basic", tls=True) as registry:
        docker(auths={"registry.test": {"auth": AUTH}})
        with proxy(int(registry.host.partition(":")[2])) as (address, seen):
            monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://me:s3cret@{address}")
            assert pinned("registry.test/app:1").startswith("NotFoundError")
        assert set(seen) == {("registry.test", "me:s3cret")}
