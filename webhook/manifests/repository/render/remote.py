"""The addresses of remote charts, bases and files. Each is checked here, before any of it reaches a program."""

import re
from typing import Final
from urllib.parse import parse_qs

from msgspec import Struct

from webhook.base.errors import InputError
from webhook.documents import SUFFIXES
from webhook.manifests.repository.model import RemoteChart

_HOST: Final = r"(?:\w[\w.-]*|\[[0-9a-f:]+\])"
_SERVER: Final = rf"(?:\w[^/@\s]*@)?{_HOST}(?::\d+)?"
_GIT_START = re.compile(rf"(?ia)(?:(?:https?|ssh)://{_SERVER}/|[a-z][a-z0-9-]*@{_HOST}[:/])").match
_GIT_PATH = re.compile(r"(?a)/?[\w~][\w.~/%+@-]*").fullmatch
_GIT_REF = re.compile(r"(?a)\w[\w./+@-]*").fullmatch
_GIT_MARK = re.compile(r"://[^?]*(?://|\.git\b|/_git/)|[?&](?:ref|version)=").search
_CHART_URL = re.compile(rf"(?ia)(?:https?|oci)://{_SERVER}(?:[/?][!-~]*)?|(?:@|alias:)\w[\w.-]*").fullmatch
_CHART_NAME = re.compile(r"(?a)(?:\w[\w.-]*(?:/\w[\w.-]*)*)?").fullmatch
_CHART_VERSION = re.compile(r"(?a)[\w.+*^~<>=!|,:@ -]*").fullmatch
#: A commit, a digest or an exact version. Whatever else may move.
is_pinned = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}|.*sha256:[0-9a-f]{64}|v?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?").fullmatch


class GitBase(Struct, frozen=True):
    url: str
    ref: str
    #: Within the git repository.
    folder: str


def may_be_file(address: str) -> bool:
    """Whether an address among a kustomization's resources is worth trying as a file, which kustomize does first."""
    path = address.partition("?")[0].lower()
    return is_http(address) and (path.endswith(SUFFIXES) or not _GIT_MARK(address))


def is_http(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def git_base(address: str) -> GitBase:
    """Reads an address as kustomize does. Raises `InputError` unless it is plainly one of http(s) or ssh."""
    address, _, query = re.sub(r"(?i)^git::", "", address).partition("?")
    address = re.sub(r"(?i)^github\.com[:/]", "https://github.com/", address)
    start = _GIT_START(address)
    if not start:
        raise InputError("only https, http and ssh addresses are fetched")
    server, path = start[0] if "://" in start[0] else start[0][:-1] + ":", address[start.end() :]
    ends = (r"(.*?_git/[^/]+)(.*)", r"(.+?)//(.*)", r"(.*?\.git)(/.*|)", r"(/?[^/]+(?:/[^/]+)?)(.*)")
    parts = next(filter(None, (re.fullmatch(pattern, path) for pattern in ends)), None)
    parameters = parse_qs(query.replace("+", "%2B"))
    ref = (parameters.get("ref") or parameters.get("version") or ["HEAD"])[0]
    if not parts or not _GIT_PATH(parts[1]) or not _GIT_REF(ref):
        raise InputError("this is no git repository's address and ref")
    return GitBase(server + parts[1], ref, parts[2].strip("/"))


def check_chart(chart: RemoteChart) -> None:
    if not _CHART_URL(chart.url):
        raise InputError("only https, http and oci addresses are fetched")
    if not _CHART_NAME(chart.name) or not _CHART_VERSION(chart.version):
        raise InputError("this is no chart's name and version")
