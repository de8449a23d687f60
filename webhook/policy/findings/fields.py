"""Finds, at load, the fields that an expression reads. One of them is the offending field of a failure."""

from collections.abc import Iterator, Mapping
from typing import Final

from msgspec import Struct

from webhook.expr.tree import CHAINS, PROJECTIONS, Node
from webhook.expr.values import equal
from webhook.policy.expression import Expression

_COMPUTING: Final = ("function_expression", "comparator")


class Field(Struct, eq=False):
    """A part of an expression that only moves through data, starting from a name in scope."""

    node: Node
    name: str
    #: Keys and indexes from the name, as far as they lead to one place. A node is a key computed by lookup().
    steps: tuple[str | int | Node, ...] = ()
    #: `steps` lead all the way to the value: there is no projection.
    exact: bool = True


def operands(node: Node, at_root: bool) -> Iterator[tuple[Node, bool]]:
    """Each child of a node, and whether it starts from the names in scope. `at_root` says that the node itself does.

    The other children start from an item of a list, or from the result of the step before.
    """
    for position, child in enumerate(node.children):
        if position and node.type in (*CHAINS, *PROJECTIONS):
            yield child, position == 1 and starts_with_root(node)
        else:
            yield child, at_root and node.type != "expref"


def subexpressions(node: Node) -> Iterator[Node]:
    """The parts of an expression that have a value of their own, innermost first. A path counts as one part."""
    if node.type in ("literal", "expref", "identity") or (function_name(node) and not node.children):
        return
    if node.type not in (*CHAINS, *PROJECTIONS, "flatten", "multi_select_dict"):
        for child in node.children:
            yield from subexpressions(child)
    elif function_name(node.children[0]):
        yield from subexpressions(node.children[0])
    yield node


def forbidden(conjunct: Node, variables: Mapping[str, Expression]) -> Node | None:
    """The list that a conjunct requires to be empty: `!(list[?x])`, `length(list[?x]) == 0` or `list[?x] == []`."""
    inner = conjunct.children[0] if conjunct.type == "not_expression" else None
    if conjunct.type == "comparator" and conjunct.value == "eq" and conjunct.children[1].type == "literal":
        left, right = conjunct.children
        if function_name(left) == "length" and equal(right.value, 0):
            inner = left.children[0]
        elif right.value == []:
            inner = left
    parts = sources(inner, variables) if inner else []
    # With `a || b` or a slice, the list can stand for offenders that are not in it.
    if any(part.type == "slice" or (part.type == "or_expression" and part.children[1].value != []) for part in parts):
        return None
    return inner if any(part.type in PROJECTIONS for part in parts) else None


def sources(node: Node, variables: Mapping[str, Expression]) -> list[Node]:
    """The parts that a node's value comes from, with those of the variables that it names."""
    parts, seen = list(_spine(node)), set()
    for part in parts:
        if part.type == "field" and part.value in variables and part.value not in seen:
            seen.add(part.value)
            parts += _spine(variables[part.value].tree)
    return parts


def fields_in(node: Node, variables: Mapping[str, Expression]) -> list[Field]:
    """Every `Field` in an expression, and in the variables that it names, each as long as it can be."""
    seen: set[str] = set()

    def collect(node: Node, at_root: bool) -> Iterator[Field]:
        field = _leading_field(node, variables) if at_root or starts_with_root(node) else None
        if field is None:
            for child, rooted in operands(node, at_root):
                yield from collect(child, rooted)
            return
        if field.name not in variables:
            yield field
        elif field.name not in seen:
            seen.add(field.name)
            yield from collect(variables[field.name].tree, True)
        is_lookup = function_name(node) == "lookup"
        for key in field.steps:
            if isinstance(key, Node) and key not in node.children:
                yield from collect(key, True)
        # Filters inside the field, and what follows it, reach the scope only through root().
        for child in node.children[1:]:
            yield from collect(child, is_lookup)

    return list(collect(node, True))


def function_name(node: Node) -> str:
    """The function that a node calls, or "" if it is no call."""
    return node.value if node.type == "function_expression" else ""


def starts_with_root(node: Node) -> bool:
    return node.type in CHAINS and function_name(node.children[0]) == "root"


def _leading_field(node: Node, variables: Mapping[str, Expression]) -> Field | None:
    """The field that a node starts with, if any."""
    kind, children = node.type, node.children
    if kind == "field":
        alias = whole_field(variables[node.value].tree, variables) if node.value in variables else None
        return alias or Field(node, node.value)
    if function_name(node) == "lookup" and (base := whole_field(children[0], variables)):
        key = children[1].value if type(children[1].value) is str and children[1].type == "literal" else children[1]
        return Field(node, base.name, (*base.steps, key) if base.exact else base.steps, base.exact)
    if kind in (*PROJECTIONS, "flatten") and (base := whole_field(children[0], variables)):
        return Field(node, base.name, base.steps, exact=False)
    if starts_with_root(node):
        return _leading_field(Node(kind, children[1:]), variables) if children[1:] else None
    if kind not in CHAINS or (field := whole_field(children[0], variables)) is None:
        return None
    for child in children[1:]:
        if any(part.type in _COMPUTING for part in _spine(child)):
            break
        moved = Node("pipe", (field.node, child))
        steps = plain_steps(child) if field.exact else None
        field = Field(moved, field.name, (*field.steps, *(steps or _leading_steps(child, field))), bool(steps))
    return field


def whole_field(node: Node, variables: Mapping[str, Expression]) -> Field | None:
    """The node as a field, if all of it is one."""
    if any(part.type in _COMPUTING and part.value != "lookup" for part in _spine(node)):
        return None
    return _leading_field(node, variables)


def _spine(node: Node) -> Iterator[Node]:
    """A node's parts, other than filter conditions, computed keys and a leading root()."""
    if function_name(node) != "root":
        yield node
    if function_name(node) == "lookup":
        children = node.children[:1]
    else:
        children = node.children[:2] if node.type == "filter_projection" else node.children
    for child in children:
        yield from _spine(child)


def plain_steps(node: Node) -> tuple[str | int, ...] | None:
    """The keys and indexes of a node that has nothing else."""
    if node.type in ("field", "index"):
        return (node.value,)
    if node.type == "identity":
        return ()
    if node.type not in CHAINS or None in (parts := [plain_steps(child) for child in node.children]):
        return None
    return tuple(step for part in parts for step in part or ())


def _leading_steps(node: Node, after: Field) -> tuple[str | int, ...]:
    """The keys and indexes that a node takes before its first projection."""
    while after.exact and node.type in (*PROJECTIONS, *CHAINS, "flatten"):
        node = node.children[0]
        if steps := plain_steps(node):
            return steps
    return ()
