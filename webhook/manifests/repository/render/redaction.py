"""Takes secrets out of what helm, kustomize and git say when they fail. They quote their input freely."""

import base64
import re
from collections.abc import Iterator
from typing import Final

from webhook.base.data import JSON, children, dig
from webhook.base.errors import InputError
from webhook.base.text import shorten
from webhook.documents import decode, split

HIDDEN: Final = "..."
_MAX_LENGTH: Final = 800
#: A shorter one would match inside ordinary words, so it is hidden only where it stands alone.
LONG_SECRET: Final = 4
_NOISE = re.compile(r"(?m)^(?:# Warning: |WARNING: |level=(?:INFO|WARN) |Use --debug flag).*\n?|^[Ee]rror: ")
#: How the programs print a configuration, a patch, an object, or a file's content. The end may have been cut off.
_DUMP = re.compile(
    r"""(?sx) (?<=with\ config:\ )`(?:.*`|.*) | \[patch:\ "(?:.*"\]|.*) | \{"(?:.*\}|.*) | map\[(?:.*\]|.*)
    | (?<=literal\ sources\ )\[.* | \[\d+(?:\ \d+)+\]? | (?<=invalid\ utf8\ bytes).+
    | (?<=unmarshal\ !!str\ )`[^`]*` | (?<=decode\ !!str\ )`.*`
    | (?<=unknown\ anchor\ )'[^']*'
    | (?:(?<=execution\ for\ )|(?<=cannot\ parse\ template\ ))"(?:\\.|[^"\\])*kind:\ (?:\\.|[^"\\])*+"?
    | (?:apiVersion|kind|data|stringData):\s[^\n]{0,200}\n.*"""
)
#: A password may have a slash in it.
_USER = re.compile(r"(?<=://)(?:[^/\s]*|[^/\s:\[]+:(?!\d+/)\S{,500})@")
_QUERY = re.compile(r"(?<=[?&])(?!(?:ref|version)=)([\w.%-]+=)[^&\s\"']+")


class Secrets:
    """The inputs of a build that may hold secrets. They are searched only if it fails."""

    def __init__(self) -> None:
        #: Files of objects or patches, among which may be Secrets.
        self.manifests: list[bytes] = []
        #: Values that are secret throughout: maps, assignments and the contents of files.
        self.values: list[JSON] = []

    def hide(self, said: str) -> str:
        """A program's error on one line, without the values that it quotes."""
        said = _DUMP.sub(HIDDEN, _NOISE.sub("", said))
        secrets = {form for text in _texts([*self.values, *self._in_manifests()]) for form in _forms(text) if form}
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= LONG_SECRET:
                said = said.replace(secret, HIDDEN)
            else:
                said = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, said)
        return shorten(" ".join(without_credentials(said).split()), _MAX_LENGTH)

    def _in_manifests(self) -> Iterator[JSON]:
        for chunk in (chunk for data in self.manifests for chunk in split(decode(data), "") if "Secret" in chunk.text):
            try:
                objects = [item.value for document in chunk.documents() for item in document.items()]
            except InputError:
                yield re.findall(r"(?m):[ \t]+(.+)", chunk.text)
                continue
            for each in objects:
                if dig(each, ("kind",)) == "Secret":
                    yield [each.get("data"), each.get("stringData")]


def without_credentials(text: str) -> str:
    """Text whose URLs have no user, password or query values, other than a git ref."""
    return _QUERY.sub(rf"\1{HIDDEN}", _USER.sub("", text))


def _texts(value: JSON) -> Iterator[str]:
    if type(value) in (str, int, float):
        yield str(value)
    for _, member in children(value):
        yield from _texts(member)


def _forms(text: str) -> Iterator[str]:
    """A secret, and the parts and encodings of it that a message may hold."""
    yield from (text.strip(), base64.b64encode(text.encode(errors="replace")).decode())
    for line in text.split("\n"):
        value = line.partition("=")[2].strip("\"' ")
        yield from (line.strip(), value, *map(str.strip, value.split(",")))
