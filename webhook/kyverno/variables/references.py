"""`$(./../name)`: a copy of another leaf of the same pattern. It depends on no request, so it is resolved at load."""

import posixpath
import re
from collections.abc import Iterator
from typing import Final

from webhook.base.data import JSON, children
from webhook.documents.place import Place
from webhook.kyverno.validate.anchors import parse_key
from webhook.kyverno.validate.scalar_patterns import operator_of
from webhook.kyverno.variables.scalars import NUMBER

_REFERENCE: Final = re.compile(r"(\\?)(\$\(.[^ ]*\))")


def resolve_references(document: JSON, place: Place) -> JSON:
    def replace(found: re.Match[str], pointer: str) -> str:
        if found[1]:
            return found[2]
        path = found[2].strip("$()")
        sign = operator_of(path)
        value = dict(_leaves(document, "")).get(posixpath.normpath(posixpath.join(pointer or "/", path[len(sign) :])))
        if type(value) is str or (sign and type(value) in NUMBER):
            return sign + (value if type(value) is str else f"{value:f}")
        raise place.error(f"the reference {found[2]} leads to no string of the pattern", "write \\$( for plain text")

    def visit(value: JSON, pointer: str) -> JSON:
        if type(value) is dict:
            return {visit(key, pointer): visit(child, f"{pointer}/{_step(key)}") for key, child in value.items()}
        if type(value) is list:
            return [visit(item, f"{pointer}/{index}") for index, item in enumerate(value)]
        if type(value) is str and "$(" in value:
            return _REFERENCE.sub(lambda found: replace(found, pointer), value)
        return value

    return visit(document, "") if "$(" in repr(document) else document


def _step(step: str | int) -> str | int:
    return parse_key(step)[1] if isinstance(step, str) else step


def _leaves(value: JSON, pointer: str) -> Iterator[tuple[str, JSON]]:
    if type(value) not in (dict, list):
        yield pointer, value
    for step, child in children(value):
        yield from _leaves(child, f"{pointer}/{_step(step)}")
