"""Whose text can end up in the value of an expression, worked out at load.

The answer is `Origins` whose paths start at `request` or at one of the marks below. What an expression only filters
by, or takes as a key, is not among them: `allowed.data."{{ request.object.kind }}"` gives a ConfigMap's text.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Final

from webhook.base.data import JSON, Path
from webhook.expr.errors import ExpressionError
from webhook.expr.reads import Analysis, Origins, union
from webhook.expr.tree import Node, parse
from webhook.kube.glob import has_wildcard
from webhook.kyverno.functions import FUNCTIONS
from webhook.kyverno.variables.dialect import MARKER, QUOTED

#: Text of the policy's that has no wildcard.
WORDS: Final = "words"
#: Text of the policy's that has one, or data that the policy's owner keeps.
GLOBS: Final = "globs"
#: What an `apiCall` returns.
CALLED: Final = "called"
#: The author's text, which cannot be seen in the object as it stands: it was decoded, or lies in an image.
HIDDEN: Final = "hidden"
#: A step after which a value is made from all that lies beneath the path, so that later steps tell nothing.
MADE: Final = "\0made"

_FROM_FIRST_ARGUMENT: Final = ("lookup", "split", "trim", "trim_prefix", "truncate", "items")
_DECODERS: Final = ("base64_decode", "parse_json", "parse_yaml", "x509_decode")
_NO_TEXT: Final = ("boolean", "number")
_MAX_PATHS, _MAX_NESTING = 64, 3


def paths_in(origins: Origins) -> set[Path]:
    """The paths of a value and of all its parts. None goes on after `MADE`."""
    level, paths = {origins}, set[Path]()
    while level:
        paths.update(*(each.paths for each in level))
        level = {part for each in level for part in each.parts()}
    return {path[: path.index(MADE) + 1] if MADE in path else path for path in paths}


def made_from(parts: Iterable[Origins]) -> Origins:
    paths = (path for part in parts for path in paths_in(part))
    return Origins(frozenset(path if path[-1] == MADE else (*path, MADE) for path in paths))


def is_authors(path: Path) -> bool:
    """Whether the object's author can put any text at a path. The API server vouches for the rest of a request."""
    if path[0] != "request":
        return path[0] == HIDDEN
    if path[2:4] == ("metadata", "namespace"):
        return False
    return len(path) == 1 or type(path[1]) is not str or path[1] in ("object", "oldObject", "name", MADE)


def of_text(value: JSON, variables: Mapping[str, Origins]) -> Origins:
    """The origins of a value that is written in the policy, with markers for its `variables`."""
    if type(value) in (list, dict):
        parts = [*value, *value.values()] if type(value) is dict else value
        return made_from(of_text(each, variables) for each in parts)
    if type(value) is not str:
        return Origins()
    own = MARKER.sub("", value)
    written = Origins.at(GLOBS if has_wildcard(own) else WORDS) if own else Origins()
    return made_from([written, *map(variables.__getitem__, MARKER.findall(value))]) if own != value else written


def of_expression(text: str, root: Origins, variables: Mapping[str, Origins]) -> Origins:
    """The origins of an expression's value. It is applied to `root`, and has markers for its `variables`."""

    def parsable(position: int, piece: str) -> str:
        if not position % 2:
            return MARKER.sub(r'"\1"', piece)
        return (
            "'" + re.sub(r"""[][{}'"`\\ ,]""", "", piece) + "'" if piece[0] == "`" and MARKER.search(piece) else piece
        )

    try:
        tree = parse("".join(parsable(*each) for each in enumerate(QUOTED.split(text))))
    except ExpressionError:
        return made_from([root, Origins.at(GLOBS), *variables.values()])
    return _Flow(root, variables).visit(tree)


class _Flow(Analysis):
    """Follows text through functions too, where the analysis of reads has no need to."""

    def __init__(self, root: Origins, variables: Mapping[str, Origins]) -> None:
        super().__init__(FUNCTIONS, root)
        self._variables = variables

    def visit(self, node: Node, current: Origins | None = None) -> Origins:
        current = current or self.root
        if node.type == "literal":
            return of_text(node.value, self._variables)
        if node.type == "field" and MARKER.search(node.value):
            return made_from([current])
        if node.type == "function_expression":
            return self._result(node, current)
        origins = self._follow(node, current)
        too_many = len(origins.paths) > _MAX_PATHS or self._depth(origins) > _MAX_NESTING
        return made_from([origins]) if too_many else origins

    def _result(self, node: Node, current: Origins) -> Origins:
        if node.value in FUNCTIONS and FUNCTIONS[node.value].returns in _NO_TEXT:
            return Origins()
        given = node.children[:1] if node.value in _FROM_FIRST_ARGUMENT else node.children
        made = made_from(self.visit(child, current) for child in given if child.type != "expref")
        if node.value == "map":
            return made_from(self.visit(child.children[0], made) for child in given if child.type == "expref")
        if node.value in _DECODERS and any(map(is_authors, made.paths)):
            return union([made, Origins.at(HIDDEN)])
        return made
