"""Marks that lead from each object that kustomize prints back to its file.

kustomize has `originAnnotations` for that, but then rewrites every object for every transformer, and takes up to 2.5
times as long. So they are asked for only if some object has no mark.
"""

import re
from typing import Final

from webhook.base.data import JSON
from webhook.manifests.repository.packages.fields import CHANGES_ANOTHER

#: A field at the top of an object, or an annotation of a generated one. Its value is the name of a copy.
MARK: Final = "admitMark"
_SEPARATOR = re.compile(r"(?m)^(---.*\n?)")
_COMMENTS = re.compile(r"(?:[ \t]*+(?:#.*+)?(?:\n|\Z))*+")
_FIRST_KEY = re.compile(r"\w++:\s").match
#: The items of a List would lose the mark, and nothing may follow the end of a document.
_UNMARKABLE = re.compile(r"""\n(?:["']?items\b|\.\.\.)""").search
_PRINTED = re.compile(rf"(?m)^{MARK}: (.*)\n").search


def marked(text: str, name: str) -> str | None:
    """A file with a mark in each document. None unless all are single objects in block YAML."""
    parts, mark = _SEPARATOR.split(text), f"{MARK}: {name}\n"
    for index, document in enumerate(parts):
        if index % 2 or not (body := _COMMENTS.sub("", document, count=1)):
            continue
        if not _FIRST_KEY(body) or _UNMARKABLE("\n" + body):
            return None
        # At the end it moves no line that an error may name. But a line break that is added could join the last value.
        parts[index] = document + mark if document.endswith("\n") else mark + document
    return "".join(parts)


def mark_generator(generator: JSON, name: str) -> None:
    """Has a generator of a kustomization mark its object, unless it only changes another's."""
    if type(generator) is dict and generator.get("behavior") not in CHANGES_ANOTHER:
        options = generator.setdefault("options", {})
        if type(options) is dict and type(annotations := options.setdefault("annotations", {})) is dict:
            annotations[MARK] = name


def take_mark(printed: str) -> tuple[str, str]:
    """An object as kustomize prints it, less the field that marks it; and that field's value, if it has one."""
    found = _PRINTED(printed)
    return (printed[: found.start()] + printed[found.end() :], found[1]) if found else (printed, "")
