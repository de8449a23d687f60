"""`admit fix --pin-images`, on a real registry that asks for a password."""

import json

import pytest

from tests.fix.examples import WEB, text
from tests.support.registry import AUTH, Registry

DIGESTS = ("-p", "builtin:core/require-image-digest")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry"), auth="basic") as registry:
        registry.digests = {tag: registry.push("shop/web", tag, platforms=2) for tag in ("1.0", "2.0")}
        yield registry


@pytest.fixture
def image(registry, tmp_path_factory, monkeypatch):
    """The name of the images that the registry has, with a password for it in Docker's configuration."""
    folder = tmp_path_factory.mktemp("docker")
    (folder / "config.json").write_text(json.dumps({"auths": {registry.host: {"auth": AUTH}}}))
    monkeypatch.setenv("DOCKER_CONFIG", str(folder))
    return f"{registry.host}/shop/web"


def test_tags_are_kept_and_a_failure_is_explained(fix, write, registry, image, monkeypatch):
    from webhook.registry import pin

    asked, pin_images = [], pin.pin_images
    monkeypatch.setattr(pin, "pin_images", lambda images: (asked.extend(images), pin_images(images))[1])
    for name, tag in (("a", "1.0"), ("b", "1.0"), ("c", "gone")):
        write(f"{name}.yaml", WEB.replace("nginx:1.29", f"{image}:{tag}"))
    assert fix(*DIGESTS, ".").exit_code == 1 and not asked
    done = fix(*DIGESTS, "--pin-images", ".")
    assert text("a.yaml") == text("b.yaml") == WEB.replace("nginx:1.29", f"{image}:1.0@{registry.digests['1.0']}")
    assert done.exit_code == 1 and f"{image}:gone is not pinned: " in done.stdout
    assert asked == [f"{image}:1.0", f"{image}:gone"]


def test_without_the_password_nothing_is_pinned(fix, write, image, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    done = fix(*DIGESTS, "--pin-images", write("a.yaml", content := WEB.replace("nginx:1.29", f"{image}:1.0")))
    assert (done.exit_code, text("a.yaml")) == (1, content) and "is not pinned" in done.stdout


def test_an_entry_of_images_gets_the_digest(fix, check, write, renderers, registry, image):
    write("base/web.yaml", WEB.replace("nginx:1.29", "web:1.0"))
    write("base/kustomization.yaml", "resources: [web.yaml]\n")
    entry = f"resources: [../base]\nimages:\n- name: web\n  newName: {image}\n"
    write("dev/kustomization.yaml", entry)
    write("prod/kustomization.yaml", prod := entry + '  newTag: "2.0"\n')
    assert fix(*DIGESTS, "--pin-images", ".").exit_code == check(*DIGESTS, ".").exit_code == 0
    assert text("prod/kustomization.yaml") == f"{prod}  digest: {registry.digests['2.0']}\n"
    assert "newTag" in text("dev/kustomization.yaml") and registry.digests["1.0"] in text("dev/kustomization.yaml")
