"""The only code of a build that uses the network. git and helm run as the user, with the user's credentials."""

import json
import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import Final
from urllib.parse import urlsplit

from webhook.base.errors import InputError
from webhook.manifests.repository.files.git import GIT, git_environment
from webhook.manifests.repository.model import RemoteChart
from webhook.manifests.repository.render import programs
from webhook.manifests.repository.render.redaction import Secrets
from webhook.manifests.repository.render.remote import GitBase

#: The one file in the folder of a chart or of a remote file.
FETCHED: Final = "fetched"
_IDLE_SECONDS: Final = 30
_GIT_SETTINGS: Final = (
    "core.autocrlf=false",
    "maintenance.auto=false",
    "gc.auto=0",
    "http.lowSpeedLimit=1",
    f"http.lowSpeedTime={_IDLE_SECONDS}",
)
#: Such as `latest`, which helm does not take for a version.
_IS_TAG = re.compile(r"(?![vV]\d|[xX]\b)[A-Za-z][\w.-]*").fullmatch


def download_base(base: GitBase, folder: str, scratch: str) -> None:
    """Checks out one commit, without submodules or hooks. Its .git, which has the address, is not kept."""
    environment = git_environment()
    environment |= {"GIT_ALLOW_PROTOCOL": "https:http:ssh", "GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1"}
    git = [*GIT, *(word for each in _GIT_SETTINGS for word in ("-c", each))]
    git += [f"--git-dir={scratch}/git", f"--work-tree={folder}"]
    _run([*git, "init", "--quiet", "--template="], environment, scratch)
    fetch = ["fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", base.url, base.ref]
    _run([*git, *fetch], environment, scratch)
    _run([*git, "checkout", "--quiet", "--force", "--no-recurse-submodules", "FETCH_HEAD", "--"], environment, scratch)


def download_chart(chart: RemoteChart, folder: str, scratch: str) -> None:
    environment = {**os.environ, "HELM_PLUGINS": f"{scratch}/plugins", "HELM_REPOSITORY_CACHE": f"{scratch}/indexes"}
    environment |= {"HELM_CONTENT_CACHE": f"{scratch}/blobs", "HELM_DEBUG": "false"}
    version, options = chart.version, [f"--destination={folder}"]
    if name := chart.oci_address:
        if digest := re.search(r"sha256:\w+", version):
            name, version = f"{name}@{digest[0]}", ""
        elif _IS_TAG(version):
            name, version = f"{name}:{version}", ""
        if urlsplit(chart.url).hostname in ("localhost", "127.0.0.1", "::1"):
            options.append("--plain-http")
    elif known := _added_repository(chart.url, environment, scratch):
        # helm uses a repository's stored credentials only if it is called by its name.
        _run(["helm", "repo", "update", "--", known], environment, scratch)
        name = f"{known}/{chart.name}"
    else:
        name = chart.name
        options.append(f"--repo={chart.url}")
    _run(["helm", "pull", *options, f"--version={version}", "--", name], environment, scratch)
    if len(names := os.listdir(folder)) != 1:
        raise InputError("helm gave no package")
    os.rename(os.path.join(folder, names[0]), os.path.join(folder, FETCHED))


def _added_repository(url: str, environment: Mapping[str, str], scratch: str) -> str | None:
    """The name under which the user has added a chart repository to helm."""
    try:
        listed = json.loads(_run(["helm", "repo", "list", "--output=json"], environment, scratch))
    except (InputError, ValueError):
        listed = []  # Helm 3 fails if there are none.
    for each in listed:
        if url.rstrip("/") in (each["url"].rstrip("/"), f"@{each['name']}", f"alias:{each['name']}"):
            return str(each["name"])
    if "://" not in url:
        raise InputError("helm has no repository of this name; add it with helm repo add")
    return None


def download_file(url: str, folder: str, scratch: str) -> None:
    import httpx2  # Slow to import, and most fetches need only git or helm.

    deadline = time.monotonic() + programs.MAX_SECONDS
    try:
        with (
            httpx2.stream("GET", url, follow_redirects=True, timeout=_IDLE_SECONDS) as response,
            open(os.path.join(folder, FETCHED), "wb") as file,
        ):
            if not response.is_success:
                raise InputError(f"the server answered with status {response.status_code}")
            if response.headers.get("content-type", "").startswith("text/html"):
                raise InputError("the server answered with a web page")
            for block in response.iter_bytes():
                file.write(block)
                if file.tell() > programs.MAX_BYTES:
                    raise InputError(f"it is larger than {programs.MAX_BYTES >> 20} MiB")
                if time.monotonic() > deadline:
                    raise InputError(f"it took more than {programs.MAX_SECONDS} s")
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise InputError(Secrets().hide(str(error) or type(error).__name__)) from None


def _run(command: Sequence[str], environment: Mapping[str, str], scratch: str) -> str:
    try:
        return programs.run(command, environment, fills=scratch)
    except programs.ProgramError as error:
        raise InputError(f"{command[0]}: {Secrets().hide(str(error).replace(scratch, '...'))}") from None
