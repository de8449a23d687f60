"""A registry's credentials, from Docker's config.json and the credential helpers that it names."""

import base64
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Final

from msgspec import Struct

from webhook.base.text import printable
from webhook.documents.reader import decode
from webhook.kube.image import DEFAULT_REGISTRY, HUB_HOSTS
from webhook.registry.decoding import json_as
from webhook.registry.errors import NoCredentialsError
from webhook.registry.helper import ask_helper

_LARGEST: Final = 2**20
#: The name under which `docker login` keeps Docker Hub's credentials.
_HUB_KEY: Final = "https://index.docker.io/v1/"
_HELPER_NAME: Final = re.compile(r"[\w.-]+").fullmatch


class Login(Struct, frozen=True):
    """Credentials, or none."""

    #: For messages: where they are from, or why there are none.
    note: str
    #: `user:password`.
    password: bytes = b""
    #: What a token realm takes in place of a password.
    identity_token: str = ""
    #: What the registry itself takes, with no realm asked.
    registry_token: str = ""

    def __repr__(self) -> str:
        return f"Login({self.note})"

    @property
    def basic(self) -> str:
        """The password as an Authorization header."""
        return "Basic " + base64.b64encode(self.password).decode() if self.password else ""


class _Entry(Struct):
    auth: str | None = None
    username: str | None = None
    password: str | None = None
    identitytoken: str | None = None
    registrytoken: str | None = None


class _Config(Struct, rename="camel"):
    auths: dict[str, _Entry | None] | None = None
    cred_helpers: dict[str, str] | None = None
    creds_store: str | None = None


class _HelperOutput(Struct, rename="pascal"):
    secret: str
    username: str = ""


async def logins_for(registry: str, *files: Path) -> list[Login]:
    """All that the files have, in their order. A helper is run only if no earlier file has any.

    If there are none, one without credentials says why, so that public images can still be pulled.
    """
    logins: list[Login] = []
    fault = ""
    for file in files:
        try:
            config = _read_config(file)
            helped = None if logins else await _from_helper(registry, config)
            logins += [helped] if helped else _from_entries(registry, config, file)
        except NoCredentialsError as error:
            fault = fault or printable(f"no credentials were sent, since {error}")
    return logins or [Login(fault or f"there are no credentials for it; run docker login {registry}")]


def _read_config(file: Path) -> _Config:
    try:
        with file.open("rb") as stream:
            data = stream.read(_LARGEST + 1)
    except FileNotFoundError:
        return _Config()
    except OSError as error:
        raise NoCredentialsError(f"{file} cannot be read: {error.strerror}") from None
    if len(data) > _LARGEST:
        raise NoCredentialsError(f"{file} is larger than {_LARGEST >> 20} MiB")
    if (config := json_as(_Config, decode(data).strip() or "{}")) is None:
        raise NoCredentialsError(f"{file} is not a valid Docker config")
    return config


def _keys_of(registry: str, entries: Collection[str]) -> list[str]:
    """The keys for a registry, with Docker's own first. One may be written as a URL, with the same host and port."""
    keys = []
    for key in dict.fromkeys([_docker_key(registry), *entries]):
        host = key.lower().removeprefix("https://").removeprefix("http://").partition("/")[0]
        # Docker Desktop keeps the tokens of its own session below Docker Hub's key.
        of_desktop = key.startswith(_HUB_KEY) and key != _HUB_KEY
        same_host = host == registry or (host in HUB_HOSTS and registry == DEFAULT_REGISTRY)
        if key in entries and same_host and not of_desktop:
            keys.append(key)
    return keys


def _docker_key(registry: str) -> str:
    return _HUB_KEY if registry == DEFAULT_REGISTRY else registry


def _from_entries(registry: str, config: _Config, file: Path) -> Iterator[Login]:
    auths = config.auths or {}
    for entry in filter(None, map(auths.get, _keys_of(registry, auths))):
        try:
            password = base64.b64decode(entry.auth or "").strip(b"\0\r\n")
            if not password and entry.username:
                password = f"{entry.username}:{entry.password or ''}".encode()
        except ValueError:
            raise NoCredentialsError(f"its auth in {file} is not base64") from None
        if password or entry.identitytoken or entry.registrytoken:
            note = f"the credentials in {file} were refused"
            yield Login(note, password, entry.identitytoken or "", entry.registrytoken or "")


async def _from_helper(registry: str, config: _Config) -> Login | None:
    helpers = config.cred_helpers or {}
    server = next(iter(_keys_of(registry, helpers)), _docker_key(registry))
    if not (name := helpers.get(server, config.creds_store)):
        return None
    if not _HELPER_NAME(name):
        raise NoCredentialsError(f'"{name}" is not the name of a credential helper')
    program = f"docker-credential-{name}"
    if (output := await ask_helper(program, server)) is None:
        return None
    if (said := json_as(_HelperOutput, output)) is None:
        raise NoCredentialsError(f"{program} did not print credentials")
    note = f"the credentials from {program} were refused"
    if not said.secret:
        return None
    if said.username == "<token>":
        return Login(note, identity_token=said.secret)
    return Login(note, f"{said.username}:{said.secret}".encode())
