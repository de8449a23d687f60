"""Runs helm, kustomize and git within limits of time and size."""

import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Final

from webhook.base.errors import InputError, Problem
from webhook.documents import decode

MAX_SECONDS: Final = 300
MAX_BYTES: Final = 256 * 2**20
_MAX_ERROR_BYTES: Final = 2**16
#: Version managers put a script in a program's place, which needs these to find the real one.
_KEPT: Final = ("PATH", "HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "TMPDIR")
_KEPT_PREFIXES: Final = ("ASDF_", "MISE_", "AQUA_")
#: No port has this number, so a request fails before it is sent.
_NO_NETWORK: Final = "http://127.0.0.1:99999"


class ProgramError(Exception):
    """A program failed. Its words may hold secrets and the names of temporary files."""


class LimitError(ProgramError):
    """A program was stopped at a limit. The message is Admit's own."""


def installed(names: Sequence[str], file: str, help: str) -> str:
    """The first of some programs that is on PATH."""
    if name := next(filter(shutil.which, names), None):
        return name
    raise InputError(Problem(f"{' or '.join(names)} is needed to render this folder, and is not on PATH", help, file))


def offline(empty: str) -> dict[str, str]:
    """An environment without credentials, cluster, plugins, git or network. `empty` is a folder for settings."""
    kept = {name: value for name, value in os.environ.items() if name in _KEPT or name.startswith(_KEPT_PREFIXES)}
    homes = ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "HELM_PLUGINS", "KUSTOMIZE_PLUGIN_HOME")
    return {
        **kept,
        **dict.fromkeys(homes, empty),
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), _NO_NETWORK),
        "KUBECONFIG": os.devnull,
        "KUBERC": "off",
        "GIT_ALLOW_PROTOCOL": "none",
        # Builds are short and run side by side, so Go's collector and threads only cost time.
        "GOGC": "400",
        "GOMAXPROCS": "1",
    }


def run(command: Sequence[str], environment: Mapping[str, str], fills: str | None = None) -> str:
    """What a program prints. It is stopped if it takes too long, prints too much, or puts too much in `fills`."""
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, env=environment
            )
        except (OSError, ValueError) as error:
            raise ProgramError(f"it could not be started: {error}") from None
        watch = _Watch(process, fills)
        watch.start()
        with process:
            assert process.stdout is not None
            output = process.stdout.read(MAX_BYTES + 1)
            if len(output) > MAX_BYTES:
                watch.stop(f"it printed more than {MAX_BYTES >> 20} MiB")
        watch.done.set()
        watch.join()
        watch.check_size()
        if watch.reason:
            raise LimitError(watch.reason)
        if process.returncode:
            errors.seek(0)
            said = decode(errors.read(_MAX_ERROR_BYTES)).strip()
            raise ProgramError(said or f"it ended with status {process.returncode}")
    return decode(output)


class _Watch(threading.Thread):
    """Stops a process that passes a limit, and keeps the reason."""

    def __init__(self, process: "subprocess.Popen[bytes]", folder: str | None) -> None:
        super().__init__(daemon=True)
        self._process, self._folder = process, folder
        self.done = threading.Event()
        self.reason = ""

    def run(self) -> None:
        deadline = time.monotonic() + MAX_SECONDS
        while not self.done.wait(0.5):
            if time.monotonic() > deadline:
                self.stop(f"it took more than {MAX_SECONDS} s")
            self.check_size()

    def check_size(self) -> None:
        if self._folder and _size_of(self._folder) > MAX_BYTES:
            self.stop(f"it is larger than {MAX_BYTES >> 20} MiB")

    def stop(self, reason: str) -> None:
        self.reason = reason
        self._process.kill()


def _size_of(folder: str) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                size += os.lstat(os.path.join(parent, name)).st_size
            except FileNotFoundError:
                continue  # The program is still at work there.
    return size
