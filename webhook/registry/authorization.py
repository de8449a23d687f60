"""The Authorization header that answers a registry's 401: a password, or a token from the realm that it states."""

import re
from typing import Final

from msgspec import Struct

from webhook.registry.connections import Answer, Connections, host_of
from webhook.registry.credentials import Login
from webhook.registry.decoding import json_as
from webhook.registry.errors import RegistryError
from webhook.registry.fetch import fetch, stated_url

_LARGEST_TOKEN: Final = 2**16
_LONGEST_CHALLENGE: Final = 2**12
#: How long a token lasts that does not say, by the token protocol. A password is used for as long.
_DEFAULT_SECONDS: Final = 60
_LONGEST_SECONDS: Final = 3600
_MARGIN_SECONDS: Final = 10
#: A scheme, or a parameter with a quoted or a bare value.
_PART: Final = re.compile(r'([\w-]++)(?:\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*+)))?')
_FITS_A_HEADER: Final = re.compile(r"[!-~]+").fullmatch


class Grant(Struct, frozen=True):
    """The outcome of signing in. Without a header, it failed."""

    header: str
    #: What to say if the pull is refused.
    note: str

    def __repr__(self) -> str:
        return f"Grant({self.note})"


class _Token(Struct):
    token: str | None = None
    access_token: str | None = None
    expires_in: float | None = None


def challenges(header: str) -> dict[str, dict[str, str]]:
    """The parameters of each scheme in a WWW-Authenticate header."""
    found: dict[str, dict[str, str]] = {}
    parameters: dict[str, str] = {}
    for part in _PART.finditer(header):
        name, quoted, bare = part.groups()
        if quoted is None and bare is None:
            parameters = found.setdefault(name.lower(), {})
        else:
            parameters[name.lower()] = bare if quoted is None else re.sub(r"\\(.)", r"\1", quoted)
    return found


async def sign_in(connections: Connections, refusal: Answer, repository: str, login: Login) -> tuple[Grant, float]:
    """A grant to pull from a repository, and how many seconds it lasts. `refusal` is the registry's own 401."""
    offered = challenges(refusal.headers.get("WWW-Authenticate", "")[:_LONGEST_CHALLENGE])
    if "bearer" not in offered:
        if "basic" not in offered:
            return Grant("", "it offers neither token nor basic authentication"), 0
        return Grant(login.basic, login.note), _DEFAULT_SECONDS if login.basic else 0
    if _FITS_A_HEADER(login.registry_token):
        return Grant(f"Bearer {login.registry_token}", login.note), _DEFAULT_SECONDS
    answer = await _ask_realm(connections, refusal, offered["bearer"], repository, login)
    if answer.status in (400, 401, 403):  # OAuth refuses an identity token with 400.
        return Grant("", login.note), 0
    said = json_as(_Token, answer.body, strict=False) or _Token()
    if _FITS_A_HEADER(token := said.token or said.access_token or ""):
        seconds = min(said.expires_in or _DEFAULT_SECONDS, _LONGEST_SECONDS)
        return Grant(f"Bearer {token}", login.note), seconds - _MARGIN_SECONDS
    raise RegistryError(f"the token realm {host_of(answer.url)} gave no token (status {answer.status})")


async def _ask_realm(
    connections: Connections, refusal: Answer, challenge: dict[str, str], repository: str, login: Login
) -> Answer:
    realm = stated_url(refusal, challenge.get("realm", ""))
    # A registry that stands in front of others may know the repository by another name.
    wanted = {"scope": challenge.get("scope") or f"repository:{repository}:pull"}
    if service := challenge.get("service"):
        wanted["service"] = service
    if login.identity_token:
        form = {**wanted, "grant_type": "refresh_token", "refresh_token": login.identity_token, "client_id": "admit"}
        return await fetch(connections, realm, _LARGEST_TOKEN, form=form)
    return await fetch(connections, realm.copy_merge_params(wanted), _LARGEST_TOKEN, authorization=login.basic)
