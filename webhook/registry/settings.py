"""What the caller of the registry client decides."""

import os
from pathlib import Path

from msgspec import Struct

from webhook.documents.reader import decode
from webhook.registry.errors import RegistryError


class Settings(Struct, frozen=True):
    #: Docker's config.json. Without one, every pull is anonymous.
    docker_config: Path | None = None
    #: Folders like Docker's certs.d, where `HOST[:PORT]/*.crt` are further CAs for that registry.
    certificate_folders: tuple[Path, ...] = ()
    #: Each a `host` or `host:port` to which a token realm or a redirect may lead, although its address is internal.
    internal_hosts: frozenset[str] = frozenset()
    #: How long one fetch may take, with signing in, redirects and retries.
    seconds: float = 30
    #: A folder with a folder for each mounted pull Secret. They are tried before `docker_config`, by name.
    pull_secrets: Path | None = None
    #: The registries that rules may ask about although their policy does not spell out the host.
    hosts: frozenset[str] = frozenset()
    #: A Sigstore trusted root, in place of the one that ships with Admit.
    trusted_root: Path | None = None

    def credential_files(self) -> list[Path]:
        """Listed anew for each call, since Secrets come and go."""
        mounted = sorted(self.pull_secrets.glob("[!.]*/.dockerconfigjson")) if self.pull_secrets else []
        return [*mounted, *filter(None, [self.docker_config])]

    def read_trusted_root(self) -> str:
        """Empty if there is none. Raises `RegistryError`."""
        if self.trusted_root is None:
            return ""
        try:
            text = decode(self.trusted_root.read_bytes()).strip()
        except (OSError, ValueError):
            text = ""
        if not text:
            raise RegistryError(f"{self.trusted_root}, which ADMIT_TRUSTED_ROOT names, is empty or cannot be read")
        return text


def user_settings() -> Settings:
    """The settings of the user who runs Admit, from where Docker keeps them."""
    folder = Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"))
    return Settings(
        folder / "config.json",
        (folder / "certs.d", Path("/etc/docker/certs.d")),
        _hosts("ADMIT_REGISTRY_INTERNAL_HOSTS"),
        pull_secrets=_path("ADMIT_PULL_SECRETS"),
        hosts=_hosts("ADMIT_REGISTRY_HOSTS"),
        trusted_root=_path("ADMIT_TRUSTED_ROOT"),
    )


def _hosts(variable: str) -> frozenset[str]:
    return frozenset(os.environ.get(variable, "").lower().replace(",", " ").split())


def _path(variable: str) -> Path | None:
    return Path(text) if (text := os.environ.get(variable)) else None
