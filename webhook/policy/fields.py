"""The fields that an assertion looks at, and where in the object a forEach binding stands.

Together they name the offending field of a failure, and are the evidence that the update rule compares.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Final

from msgspec import Struct

from webhook.data import JSON, Path, Wildcard, dig, expand
from webhook.engine.request import Request
from webhook.expr.reads import Shape
from webhook.expr.tree import CHAINS, PROJECTIONS, Node
from webhook.expr.values import equal
from webhook.policy.expression import Expression

_MAX_ROUTES: Final = 256


class Field(Struct, eq=False):
    """A part of an expression that only moves through data, starting from a name in scope."""

    node: Node
    name: str
    #: Keys and indexes from the name, as far as they lead to one place. A node is a key computed by lookup().
    steps: tuple[str | int | Node, ...] = ()
    #: `steps` lead all the way to the value: there is no projection.
    exact: bool = True


def conjuncts(node: Node) -> list[Node]:
    return [part for child in node.children for part in conjuncts(child)] if node.type == "and_expression" else [node]


def forbidden(conjunct: Node) -> Node | None:
    """The list that a conjunct requires to be empty: `!(list[?x])`, `length(list[?x]) == 0` or `list[?x] == []`."""
    inner = conjunct.children[0] if conjunct.type == "not_expression" else None
    if conjunct.type == "comparator" and conjunct.value == "eq" and conjunct.children[1].type == "literal":
        left, right = conjunct.children
        if left.type == "function_expression" and left.value == "length" and equal(right.value, 0):
            inner = left.children[0]
        elif right.value == []:
            inner = left
    return inner if inner and any(part.type in PROJECTIONS for part in inner.walk()) else None


def fields_in(node: Node, variables: Mapping[str, Expression]) -> list[Field]:
    """The longest such parts, with variables seen through."""
    seen: set[str] = set()

    def collect(node: Node, at_root: bool) -> Iterator[Field]:
        rest = node.children
        if at_root or _is_root_call(node.children[0] if node.type in CHAINS else node):
            field, rest = _longest(node, variables)
            if field and field.name not in variables:
                yield field
            elif field and field.name not in seen:
                seen.add(field.name)
                yield from collect(variables[field.name].tree, True)
            if field:
                # Filters inside the field, and what follows it, reach the scope only through root().
                for child in node.children[1:] if node.type != "function_expression" else ():
                    yield from collect(child, False)
        for position, child in enumerate(rest):
            inner = node.type == "expref" or (position > 0 and node.type in (*CHAINS, *PROJECTIONS))
            yield from collect(child, at_root and not inner)

    return list(collect(node, True))


def _is_root_call(node: Node) -> bool:
    return node.type == "function_expression" and node.value == "root"


def _longest(node: Node, variables: Mapping[str, Expression]) -> tuple[Field | None, tuple[Node, ...]]:
    """The field that a node starts with, if any, and the children that remain to be searched."""
    kind, children = node.type, node.children
    if kind == "field":
        alias = _whole(variables[node.value].tree, variables) if node.value in variables else None
        return alias or Field(node, node.value), ()
    if kind == "function_expression" and node.value == "lookup" and (base := _whole(children[0], variables)):
        key = children[1].value if children[1].type == "literal" else children[1]
        return Field(node, base.name, (*base.steps, key) if base.exact else base.steps, base.exact), children[1:]
    if kind in (*PROJECTIONS, "flatten") and (base := _whole(children[0], variables)):
        return Field(node, base.name, base.steps, exact=False), ()
    if kind in CHAINS:
        if _is_root_call(children[0]):
            return _longest(Node(kind, children[1:]), variables)[0], ()
        field = _whole(children[0], variables)
        for child in children[1:] if field else ():
            assert field
            if any(part.type in ("function_expression", "comparator") for part in _spine(child)):
                break
            moved = Node("pipe", (field.node, child))
            steps = _plain_steps(child) if field.exact else None
            field = Field(moved, field.name, (*field.steps, *(steps or _leading_steps(child, field))), bool(steps))
        return field, () if field else children
    return None, children


def _whole(node: Node, variables: Mapping[str, Expression]) -> Field | None:
    """The node as a field, if all of it is one."""
    if any(part.type in ("function_expression", "comparator") and part.value != "lookup" for part in _spine(node)):
        return None
    return _longest(node, variables)[0]


def _spine(node: Node) -> Iterator[Node]:
    """A node's parts, other than filter conditions, computed keys and a leading root()."""
    if not _is_root_call(node):
        yield node
    for child in node.children[: 1 if node.value == "lookup" else 2 if node.type == "filter_projection" else None]:
        yield from _spine(child)


def _plain_steps(node: Node) -> tuple[str | int, ...] | None:
    if node.type in ("field", "index"):
        return (node.value,)
    if node.type == "identity":
        return ()
    parts = [_plain_steps(child) for child in node.children]
    if node.type not in CHAINS or None in parts:
        return None
    return tuple(step for part in parts for step in part or ())


def _leading_steps(node: Node, after: Field) -> tuple[str | int, ...]:
    while after.exact and node.type in (*PROJECTIONS, *CHAINS, "flatten"):
        node = node.children[0]
        if steps := _plain_steps(node):
            return steps
    return ()


class Locator:
    """Finds the item of a forEach in the object, among the places that the analysis says it can come from."""

    def __init__(self, origins: frozenset[Path], entries: bool) -> None:
        #: The items are made by items(), and stand for the entries of a map.
        self.entries = entries
        self.patterns = tuple(sorted((path for path in map(object_path, origins) if path), key=repr))
        self._routes: dict[tuple[Path | None, Path], list[tuple[Path, Path]]] = {}

    def locate(self, request: Request, item: JSON, within: Path) -> Path | None:
        """`within` is the path of the enclosing loop's item, where the search starts if it can."""
        index: dict[object, Path] | None = request.memo.get((self, within))
        if index is None:
            index = request.memo[self, within] = self._index(request, within)
        if self.entries and type(item) is dict:
            return index.get((item.get("key"), id(item.get("value"))))
        return index.get(id(item))

    def _index(self, request: Request, within: Path) -> dict[object, Path]:
        routes = self._routes.get((request.pod_path, within))
        if routes is None:
            if len(self._routes) > _MAX_ROUTES:
                self._routes.clear()
            routes = self._routes[request.pod_path, within] = self._route(request.pod_path or (), within)
        index: dict[object, Path] = {}
        for start, rest in routes:
            if (found := dig(request.subject, start)) is not None:
                for path, value in expand(found, rest, start):
                    key = (path[-1], id(value)) if self.entries else id(value)
                    # Equal scalars can be one Python object. Then only what their paths share is sure.
                    index[key] = _shared(index[key], path) if key in index else path
        request.spend(len(index))
        return index

    def _route(self, pod_path: Path, within: Path) -> list[tuple[Path, Path]]:
        """Each place to search, split before its first wildcard."""
        patterns = [(*pod_path, *each[1:]) if each[0] == "pod" else each[1:] for each in self.patterns]
        patterns = [(*within, *each[len(within) :]) for each in patterns if _starts_with(each, within)] or patterns
        splits = [next((i for i, step in enumerate(each) if type(step) is Wildcard), len(each)) for each in patterns]
        return [(each[:split], each[split:]) for each, split in zip(patterns, splits, strict=True)]


_shared_locator = lru_cache(maxsize=256)(Locator)


def locator_for(item: Shape) -> Locator:
    """Loops over the same items share one, and so share its search of a request."""
    entries = set(item.fields) == {"key", "value"}
    return _shared_locator(item.fields["value"].origins if entries else item.origins, entries)


def object_path(origin: Path) -> Path | None:
    """An origin as a path from `object` or `pod`, if it lies in the new or the old object."""
    if origin[:1] == ("request",):
        origin = origin[1:] or ("object",)
    if origin[0] in ("object", "oldObject"):
        return ("object", *origin[1:])
    return origin if origin[0] == "pod" else None


def _starts_with(pattern: Path, path: Path) -> bool:
    fits = (step == wanted or type(wanted) is Wildcard for step, wanted in zip(path, pattern, strict=False))
    return len(pattern) >= len(path) and all(fits)


def _shared(one: Path, other: Path) -> Path:
    return one[: next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(other))]
