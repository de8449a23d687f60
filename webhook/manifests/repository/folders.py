"""Charts and kustomizations, rendered by the tools that own them."""

import os
import re
from collections.abc import Collection, Sequence
from typing import Final

from webhook.base.data import dig
from webhook.base.errors import InputError, Problem
from webhook.documents import Chunk, decode, read_file, split

CHART: Final = "Chart.yaml"
KUSTOMIZATIONS: Final = ("kustomization.yaml", "kustomization.yml", "Kustomization")
ROOT_FILES: Final = frozenset({CHART, *KUSTOMIZATIONS})
_TIMEOUT_SECONDS: Final = 300
_SOURCE = re.compile(r"# Source: [^/\n]+/(.+)").match


def is_package(names: Collection[str]) -> bool:
    """Whether a folder with entries of these names is a chart or a kustomization."""
    return not ROOT_FILES.isdisjoint(names)


def enclosing_package(path: str) -> str | None:
    """The nearest chart or kustomization that a file lies in, within the working folder."""
    folder = path
    while folder != (folder := os.path.dirname(folder)):
        if any(os.path.isfile(os.path.join(folder, name)) for name in ROOT_FILES):
            return folder or "."
    return None


def render(folder: str, namespace: str, values: Sequence[str]) -> list[Chunk]:
    """The output in chunks, each named after its source file. A library chart or a component gives none."""
    root = next(
        path for name in (*KUSTOMIZATIONS, CHART) if os.path.lexists(path := os.path.normpath(f"{folder}/{name}"))
    )
    settings = next((document.value for document in read_file(root)), None)
    if dig(settings, ("type",)) == "library" or dig(settings, ("kind",)) == "Component":
        return []
    # An absolute path can be taken for neither an option nor a remote chart or repository.
    absolute = os.path.abspath(folder)
    if not root.endswith(CHART):
        return split(_run(root, ["kubectl", "kustomize", absolute], ["kustomize", "build", absolute]), root)
    options = [f"--namespace={namespace}", "--include-crds", *(f"--values={os.path.abspath(file)}" for file in values)]
    chunks = split(_run(root, ["helm", "template", absolute, *options]), root)
    for chunk in chunks:
        if source := _SOURCE(chunk.text):
            chunk.file = os.path.normpath(f"{folder}/{source[1]}")
    return chunks


def _run(root: str, *commands: list[str]) -> str:
    """The output of the first of `commands` whose program is installed."""
    import shutil
    import subprocess

    command = next((command for command in commands if shutil.which(command[0])), None)
    if command is None:
        tool = " ".join(commands[0][:2])
        help = f"install it, or render elsewhere and pipe the result in: {tool} FOLDER | admit check -"
        raise InputError(Problem(f"{commands[0][0]} is needed to render this folder, and is not on PATH", help, root))
    tool = " ".join(command[:2])
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(Problem(f"{tool} did not finish: {error}", "", root)) from None
    if done.returncode:
        raise InputError(Problem(f"{tool} failed: {' '.join(decode(done.stderr).split())}", "", root))
    return decode(done.stdout)
