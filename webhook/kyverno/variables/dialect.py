"""Kyverno's JMESPath, as a rewrite of the standard syntax tree for the common compiler.

Two things are rewritten. A key missing from a map is an error along the spine of an expression, and null elsewhere.
And each marker, the character that stands for a nested `{{ variable }}`, becomes a call that fetches the variable's
value, so that data is never parsed as part of an expression.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Final

import msgspec
from msgspec import Struct, structs

from webhook.base.data import JSON, Path
from webhook.engine.request import Request
from webhook.expr.compile import Compiled, compile_tree, validate
from webhook.expr.functions.function import Function, table
from webhook.expr.reads import Analysis, Origins
from webhook.expr.tree import PROJECTIONS, Node, call, parse
from webhook.kyverno.errors import FAULTS, MissingKey
from webhook.kyverno.functions import FUNCTIONS, REFUSED
from webhook.kyverno.variables.scalars import to_json, to_text

#: A marker is one lone surrogate, which no text that was read from a file can hold.
FIRST_MARKER, MAX_MARKERS = 0xD800, 2000
MARKER: Final = re.compile("([\ud800-\udffe])")
#: The key in `Request.memo` of the nested variables' values by marker, while an expression runs.
MARKER_VALUES: Final = "kyverno markers"
#: The key in `Request.memo` that is set when an error is forgiven.
FORGAVE: Final = "kyverno forgave"
#: A raw string, a quoted identifier or a JSON literal.
QUOTED: Final = re.compile(r"""('(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|`(?:\\.|[^`\\])*+`)""", re.DOTALL)
_JSON_MARK: Final = "\udfff"
_JSON_STRING: Final = re.compile(r'("(?:\\.|[^"\\])*+")', re.DOTALL)
_SPINE: Final = ("subexpression", "index_expression")
# Any error in what stands before these becomes null. Policies rely on it, as in `keys(absent)[?...]`.
_FORGIVING: Final = ("filter_projection", "flatten", "value_projection")
_CURRENT: Final = Node("current")


class RefusedFunction(Exception):
    """An expression calls one of Kyverno's functions that Admit does not run."""


class KyvernoExpression(Struct, frozen=True):
    text: str
    run: Compiled
    #: What it reads, from the top of its document.
    reads: frozenset[Path]
    #: The one field that it stands for, if it is as plain as `a.b` or `a.b || 'default'`.
    field: Path | None
    #: An error can come from one item of a list that it builds.
    items_may_raise: bool


@lru_cache(maxsize=4096)
def compile_expression(text: str, drops_faulty_items: bool = False) -> KyvernoExpression:
    """Compile an expression whose markers all stand within quotes. Raises `ExpressionError` and `RefusedFunction`.

    With `drops_faulty_items`, an error on one item of a list makes only that item null.
    """
    literals: list[str] = []

    def set_aside(quoted: re.Match[str]) -> str:
        if quoted[0][0] != "`" or not MARKER.search(quoted[0]):
            return quoted[0]
        literals.append(quoted[0][1:-1].replace("\\`", "`").strip())
        return f"'{_JSON_MARK}{len(literals) - 1}'"

    tree = parse(QUOTED.sub(set_aside, text))
    for node in tree.walk():
        if node.type == "function_expression" and node.value in REFUSED:
            raise RefusedFunction(f"the function {node.value} ({REFUSED[node.value]})")
    validate(tree, FUNCTIONS)
    analysis = Analysis(FUNCTIONS, Origins.at())
    analysis.use(analysis.visit(tree))
    reads = frozenset(map(_before_marker, analysis.reads()))
    run = compile_tree(_Rewriter(literals, drops_faulty_items).strict(tree), _WITH_HELPERS)
    field = _keys(tree.children[0] if tree.type == "or_expression" else tree)
    return KyvernoExpression(text, run, reads, field, any(map(_faulty_parts, tree.walk())))


def _calls(node: Node) -> bool:
    return any(part.type == "function_expression" for part in node.walk())


def _faulty_parts(node: Node) -> list[int]:
    """The positions of the children that give or pick one item of a list, and may raise."""
    if node.type not in (*PROJECTIONS, "multi_select_list", "expref"):
        return []
    return [n for n, child in enumerate(node.children) if (n or node.type not in PROJECTIONS) and _calls(child)]


def _before_marker(path: Path) -> Path:
    return path[: next((n for n, step in enumerate(path) if type(step) is str and MARKER.search(step)), len(path))]


def _keys(node: Node) -> Path | None:
    """The keys of a plain chain such as `a.b.c`. None for any other node."""
    steps = node.children if node.type == "subexpression" else (node,)
    plain = all(step.type == "field" and not MARKER.search(step.value) for step in steps)
    return tuple(step.value for step in steps) if plain else None


def _literal(value: JSON) -> Node:
    return Node("literal", value=value)


def _is_integer(node: Node) -> bool:
    """Whether a node gives one of the few values that Kyverno holds as integers, which equal no other number."""
    if node.type == "field":
        return re.fullmatch(r"elementIndex\d*", node.value) is not None
    return node.type == "function_expression" and node.value == "compare"


def _outlives_null(node: Node) -> bool:
    """Whether a chain passes a key that may be missing to a function, which must then not be called with null."""
    if node.type not in _SPINE:
        return node.type == "and_expression" and _outlives_null(node.children[1])
    return any(map(_outlives_null, node.children)) or any(map(_acts_on_null, node.children[1:]))


def _acts_on_null(node: Node) -> bool:
    if node.type in (*_SPINE, "projection", "filter_projection", "value_projection", "flatten"):
        return _acts_on_null(node.children[0]) or (node.type in _SPINE and any(map(_acts_on_null, node.children)))
    return node.type == "function_expression"


class _Rewriter:
    def __init__(self, literals: list[str], drops_faulty_items: bool) -> None:
        self.literals, self.drops_faulty_items = literals, drops_faulty_items

    def strict(self, node: Node) -> Node:
        """Rewrite a node in which a missing key is an error."""
        if keys := _keys(node):
            return call("$follow", _CURRENT, _literal(list(keys)))
        if node.type == "field":
            return call("$follow", _CURRENT, call("to_array", call("$text", _literal(node.value))))
        if node.type in _SPINE:
            return structs.replace(node, children=tuple(map(self.strict, node.children)))
        if node.type == "and_expression":
            return structs.replace(node, children=(self.lenient(node.children[0]), self.strict(node.children[1])))
        return self._standard(node)

    def lenient(self, node: Node) -> Node:
        """Rewrite a node in which a missing key gives null."""
        if _outlives_null(node):
            return call("$absorb", Node("expref", (self.strict(node),)), _CURRENT)
        return self._standard(node)

    def _standard(self, node: Node) -> Node:
        value = node.value
        if node.type in ("literal", "field") and type(value) is str:
            if value.startswith(_JSON_MARK):
                return call("$json", _literal(self.literals[int(value[1:])]))
            if MARKER.search(value):
                text = call("$text", _literal(value))
                return text if node.type == "literal" else call("$get", _CURRENT, text)
        if node.type == "key_val_pair" and MARKER.search(value):
            raise node.error("a variable cannot name a key between { and }", "use object_from_lists()")
        children = [self.lenient(child) for child in node.children]
        forgiven = _faulty_parts(node) if self.drops_faulty_items else []
        if node.type in _FORGIVING and _calls(node.children[0]):
            forgiven.append(0)
        for position in forgiven:
            children[position] = call("$forgive", Node("expref", (children[position],)), _CURRENT)
        if node.type == "comparator":
            ordering = value not in ("eq", "ne")
            integers = [_is_integer(child) for child in node.children]
            if any(integers) and (ordering or not all(integers)):
                outcome = _literal(None if ordering else value == "ne")
                return Node("pipe", (Node("multi_select_list", tuple(children)), outcome))
        return structs.replace(node, children=tuple(children))


def _follow(value: JSON, keys: list[str]) -> JSON:
    for key in keys:
        if type(value) is not dict:
            return None
        if key not in value:
            raise MissingKey(key)
        value = value[key]
    return value


def _absorb(expression: Callable[[JSON], JSON], current: JSON) -> JSON:
    try:
        return expression(current)
    except MissingKey:
        return None


def _forgive(request: Request, expression: Callable[[JSON], JSON], current: JSON) -> JSON:
    try:
        return expression(current)
    except FAULTS:
        request.memo[FORGAVE] = True
        return None


def _filled_text(request: Request, template: str) -> str:
    values = request.memo[MARKER_VALUES]
    text = to_text(values[template]) if template in values else MARKER.sub(lambda at: to_text(values[at[0]]), template)
    request.spend(len(text) // 32)
    return text


def _filled_json(request: Request, template: str) -> JSON:
    values = request.memo[MARKER_VALUES]
    if template in values and type(values[template]) is not str:
        return values[template]

    def whole(at: re.Match[str]) -> str:
        return to_json(_decode(to_text(values[at[0]])))

    def quoted(at: re.Match[str]) -> str:
        return to_json(to_text(values[at[0]]))[1:-1]

    pieces = _JSON_STRING.split(template)
    text = "".join(MARKER.sub(quoted if position % 2 else whole, piece) for position, piece in enumerate(pieces))
    request.spend(len(text))
    return _decode(text)


def _decode(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except ValueError:
        raise ValueError("a variable between backticks does not make one JSON value") from None


_WITH_HELPERS: Final = table(
    *FUNCTIONS.values(),
    Function("$follow", ("any", "any"), "any", _follow),
    Function("$absorb", ("expref", "any"), "any", _absorb),
    Function("$forgive", ("expref", "any"), "any", _forgive, takes_context=True),
    Function("$get", ("any", "any"), "any", lambda value, key: value.get(key) if type(value) is dict else None),
    Function("$text", ("any",), "string", _filled_text, takes_context=True),
    Function("$json", ("any",), "any", _filled_json, takes_context=True),
)
