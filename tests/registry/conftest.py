import contextlib
import json
import os

import pytest

from tests.support.registry import Mock
from webhook.registry import fetch, pin
from webhook.registry.settings import Settings


@pytest.fixture(autouse=True)
def docker(tmp_path, monkeypatch):
    """Writes Docker's config, in a folder of the test's own."""
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    for name in ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "ADMIT_REGISTRY_INTERNAL_HOSTS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(fetch, "PAUSES", (0.001,) * 3)
    return lambda **config: (tmp_path / "config.json").write_text(json.dumps(config))


@pytest.fixture
def helper(tmp_path, monkeypatch):
    """Installs a shell script as a credential helper."""
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def install(name, script):
        (file := tmp_path / f"docker-credential-{name}").write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)

    return install


@pytest.fixture
def mock():
    with contextlib.ExitStack() as stack:
        yield lambda answer: stack.enter_context(Mock(answer))


@pytest.fixture
def pinned():
    """The digest of one reference, or its error as `Class: message`, which must hold no secret."""

    def one(reference, **settings):
        result = pin.pin_images([reference], Settings(**settings) if settings else None)[reference]
        assert "s3cret" not in repr(result)
        return result.partition("@")[2] if isinstance(result, str) else f"{type(result).__name__}: {result}"

    return one
