"""The temporary folder of one build. Programs see only this, and never the repository."""

import json
import os
import re
from collections.abc import Sequence
from typing import Final

from webhook.base.data import JSON
from webhook.manifests.repository.model import RenderOptions
from webhook.manifests.repository.render.programs import ProgramError, offline, run
from webhook.manifests.repository.render.redaction import Secrets

_PREFIX: Final = "admit-copy-"
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


class Workspace:
    """Each copy has a numbered name, by which a program's output and errors lead back to the original."""

    def __init__(self, folder: str, options: RenderOptions) -> None:
        self.folder, self.options = os.path.realpath(folder), options
        self.secrets = Secrets()
        self._sources: list[str] = []
        #: By path. They reach the disk only when a program runs, which for many builds is never.
        self.unwritten: dict[str, bytes] = {}

    def name_for(self, source: str) -> str:
        """A new name for a copy of a file or folder."""
        self._sources.append(source)
        return f"{_PREFIX}{len(self._sources) - 1}"

    def put(self, folder: str, data: bytes, source: str) -> str:
        """Adds a copy to one of the workspace's folders, and gives its name there."""
        name = self.name_for(source)
        self.unwritten[os.path.join(folder, name)] = data
        return name

    def source_in(self, text: str) -> str | None:
        """The original of the last copy that a path names."""
        numbers = [int(number) for number in re.findall(rf"{_PREFIX}(\d{{1,9}})", text)]
        return self._sources[numbers[-1]] if numbers and numbers[-1] < len(self._sources) else None

    def translate(self, text: str, start: str | None = None) -> str:
        """Puts the originals in place of the copies that a text names; relative to `start`, if that is given."""

        def original(match: re.Match[str]) -> str:
            source = self.source_in(match[0]) or match[0]
            return os.path.relpath(source, start) if start else source

        # A kustomization's copy is a folder of the original's name, inside the numbered one.
        copy = rf"{_PREFIX}\d+"
        folder = rf"(?:{re.escape(self.folder)}/|(?:\.\./)+){copy}"
        names = "|".join(sorted({re.escape(last_name(each)) for each in self._sources}, key=len, reverse=True))
        return re.sub(rf"{folder}\.d/(?:{names})(?:/{copy})?|{folder}|{copy}", original, text)

    def run(self, command: Sequence[str]) -> str:
        """The output of helm or kustomize. Raises `ProgramError`."""
        try:
            for folder in {os.path.dirname(path) for path in self.unwritten}:
                os.makedirs(folder, exist_ok=True)
            while self.unwritten:
                path, data = self.unwritten.popitem()
                with open(path, "wb") as stream:
                    stream.write(data)
        except OSError as error:
            raise ProgramError(f"its files cannot be copied: {error.strerror}") from None
        return run(command, offline(os.path.join(self.folder, "settings")))


def last_name(folder: str) -> str:
    return os.path.basename(os.path.abspath(folder)) or "root"


def as_yaml(value: JSON) -> bytes:
    """JSON that a YAML parser reads alike. It is much quicker to write than block YAML."""
    return _NOT_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False)).encode()
