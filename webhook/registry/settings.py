"""What the caller of the registry client decides."""

import os
from pathlib import Path

from msgspec import Struct


class Settings(Struct, frozen=True):
    #: Docker's config.json. Without one, every pull is anonymous.
    docker_config: Path | None = None
    #: Folders like Docker's certs.d, where `HOST[:PORT]/*.crt` are further CAs for that registry.
    certificate_folders: tuple[Path, ...] = ()
    #: Each a `host` or `host:port` to which a token realm or a redirect may lead, although its address is internal.
    internal_hosts: frozenset[str] = frozenset()
    #: How long one fetch may take, with signing in, redirects and retries.
    seconds: float = 30


def user_settings() -> Settings:
    """The settings of the user who runs Admit, from where Docker keeps them."""
    folder = Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"))
    hosts = os.environ.get("ADMIT_REGISTRY_INTERNAL_HOSTS", "").lower().replace(",", " ").split()
    return Settings(folder / "config.json", (folder / "certs.d", Path("/etc/docker/certs.d")), frozenset(hosts))
