"""Takes secrets out of what helm, kustomize and git say when they fail. They quote their input freely."""

import base64
import re
from collections.abc import Iterator
from typing import Final

from webhook.base.data import JSON, children, dig
from webhook.base.errors import InputError
from webhook.base.text import shorten
from webhook.documents import decode, split

_HIDDEN: Final = "..."
_MAX_LENGTH: Final = 800
#: Shorter values would match ordinary words.
_MIN_SECRET: Final = 4
_NOISE = re.compile(r"(?m)^(?:# Warning: |WARNING: |level=(?:INFO|WARN) |Use --debug flag).*\n?|^[Ee]rror: ")
#: How kustomize prints a configuration, a patch, an object, or the content of a file. The end may have been cut off.
_DUMP = re.compile(
    r"""(?sx) (?<=with\ config:\ )`(?:.*`|.*) | \[patch:\ "(?:.*"\]|.*) | \{"(?:.*\}|.*) | map\[(?:.*\]|.*)
    | (?<=literal\ sources\ )\[.* | \[\d+(?:\ \d+)+\]? | (?<=invalid\ utf8\ bytes).+
    | (?<=unmarshal\ !!str\ )`[^`]*` | (?<=unknown\ anchor\ )'[^']*'
    | (?:apiVersion|kind|data|stringData):\s[^\n]{0,200}\n.*"""
)
#: A password may have a slash in it.
_USER = re.compile(r"(?<=://)(?:[^/\s]*|[^/\s:\[]+:(?!\d+/)\S{,500})@")
_QUERY = re.compile(r"(?<=[?&])(?!(?:ref|version)=)([\w.%-]+=)[^&\s\"']+")
_SENSITIVE_KEY = re.compile(r"(?i)passw|secret|token|credential|key$").search


class Secrets:
    """The inputs of a build that may hold secrets. They are searched only if it fails."""

    def __init__(self) -> None:
        #: Files of objects or patches, among which may be Secrets.
        self.manifests: list[bytes] = []
        #: Values in which only what stands under a key such as `password` is secret.
        self.settings: list[JSON] = []
        #: Values that are secret throughout: maps, assignments and the contents of files.
        self.values: list[JSON] = []

    def hide(self, said: str) -> str:
        """A program's error on one line, without the values that it quotes."""
        said = _DUMP.sub(_HIDDEN, _NOISE.sub("", said))
        texts = [text for value in (*self.values, *self._in_manifests()) for text in _texts(value, True)]
        texts += [text for value in self.settings for text in _texts(value, False)]
        for secret in sorted({form for text in texts for form in _forms(text)}, key=len, reverse=True):
            if len(secret) >= _MIN_SECRET:
                said = said.replace(secret, _HIDDEN)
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
    return _QUERY.sub(rf"\1{_HIDDEN}", _USER.sub("", text))


def _texts(value: JSON, secret: bool) -> Iterator[str]:
    if type(value) in (dict, list):
        for key, member in children(value):
            yield from _texts(member, secret or bool(_SENSITIVE_KEY(str(key))))
    elif secret and type(value) in (str, int, float):
        yield str(value)


def _forms(text: str) -> Iterator[str]:
    """A secret, and the parts and encodings of it that a message may hold."""
    yield from (text, base64.b64encode(text.encode(errors="replace")).decode())
    for line in text.split("\n"):
        value = line.partition("=")[2].strip("\"' ")
        yield from (line.strip(), value, *value.split(","))
