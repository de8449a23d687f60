"""The values that make one violation differ from another, as expressions.

They are what a condition selects from the object, and no more. `contains(keys(labels), 'owner')` reads every label,
but only whether `owner` is among them says anything about the violation.
"""

from collections.abc import Iterator, Mapping
from typing import Final

from webhook.expr.tree import CHAINS, PROJECTIONS, Node
from webhook.policy.expression import Expression
from webhook.policy.fields import is_root_call, plain_steps

_SELECTORS: Final = frozenset(
    {"concat", "difference", "intersection", "items", "keys", "lookup", "not_null", "root", "sort", "unique", "values"}
)
_HAS_ITEMS: Final = (*CHAINS, *PROJECTIONS)


def witnesses(node: Node, variables: Mapping[str, Expression], *, but_result: bool = False) -> list[Node]:
    """With `but_result`, for a list whose items are compared one by one, only what those items do not show."""
    search = _Search(variables)
    return list(search.beside(node) if but_result and search.selects(node, True) else search.of(node, True))


def tested_by(condition: Node) -> Iterator[Node]:
    """The fields of its item that a filter's condition reads."""
    if condition.type == "current" or plain_steps(condition):
        yield condition
    elif condition.type != "expref":
        for child in condition.children[: 1 if condition.type in _HAS_ITEMS else None]:
            yield from tested_by(child)


def _call(name: str, *arguments: Node) -> Node:
    return Node("function_expression", arguments, name)


class _Search:
    """`at_root` says that a node is applied to the rule's scope, and not to an item."""

    def __init__(self, variables: Mapping[str, Expression]) -> None:
        self._variables = variables
        self._selecting: dict[Node, bool] = {}
        self._searched: set[tuple[Node, bool | None]] = set()

    def _definition(self, node: Node, at_root: bool) -> Node | None:
        named = at_root and node.type == "field" and node.value in self._variables
        return self._variables[node.value].tree if named else None

    def _children(self, node: Node, at_root: bool) -> Iterator[tuple[Node, bool]]:
        for position, child in enumerate(node.children):
            if position and node.type in _HAS_ITEMS:
                yield child, position == 1 and node.type in CHAINS and is_root_call(node.children[0])
            else:
                yield child, at_root and node.type != "expref"

    def _is_new(self, definition: Node, purpose: bool | None) -> bool:
        size = len(self._searched)
        self._searched.add((definition, purpose))
        return len(self._searched) > size

    def selects(self, node: Node, at_root: bool) -> bool:
        """Whether it only picks data out, and works nothing out from it."""
        if definition := self._definition(node, at_root):
            if definition not in self._selecting:
                self._selecting[definition] = self.selects(definition, True)
            return self._selecting[definition]
        if node.type in ("comparator", "not_expression", "and_expression", "expref"):
            return False
        if node.type == "function_expression" and node.value not in _SELECTORS:
            return False
        if node.type == "or_expression" and node.children[1].type != "literal":
            return False
        children = list(self._children(node, at_root))[: 2 if node.type == "filter_projection" else None]
        return all(self.selects(*child) for child in children)

    def of(self, node: Node, at_root: bool) -> Iterator[Node]:
        if not at_root and node.type in CHAINS and is_root_call(node.children[0]):
            at_root = True
        if node.type in ("literal", "identity", "current") or is_root_call(node):
            return
        if at_root and self.selects(node, True):
            yield node
            yield from self.beside(node)
        elif at_root and (narrowed := self._narrowed(node)):
            yield narrowed[0]
            yield from self.beside(narrowed[1])
            yield from self.of(narrowed[2], True)
        elif definition := self._definition(node, at_root):
            if self._is_new(definition, None):
                yield from self.of(definition, True)
        elif at_root and node.type in CHAINS and len(node.children) > 2:
            yield from self.of(Node(node.type, (Node(node.type, node.children[:-1]), node.children[-1])), True)
        else:
            for child in self._children(node, at_root):
                yield from self.of(*child)

    def _narrowed(self, node: Node) -> tuple[Node, Node, Node] | None:
        """For a search in a collection: the part of it that is looked for, the collection, and what is looked for."""
        if node.type != "function_expression" or node.value not in ("contains", "label_match"):
            return None
        collection, wanted = node.children if node.value == "contains" else node.children[::-1]
        if not self.selects(collection, True):
            return None
        if node.value == "contains":
            is_list = Node("comparator", (_call("type", collection), Node("literal", value="array")), "eq")
            hits = _call("intersection", collection, Node("multi_select_list", (wanted,)))
            return _call("if", is_list, hits, collection), collection, wanted
        label = _call("lookup", Node("pipe", (_call("root"), collection)), Node("current"))
        keys = _call("keys", Node("or_expression", (wanted, Node("literal", value={}))))
        return _call("map", Node("expref", (label,)), keys), collection, wanted

    def beside(self, selection: Node) -> Iterator[Node]:
        """What the filters in a selection test, where its result does not show that."""
        yield from self._filtered(selection, True, True)
        for part in selection.walk():
            if part.type == "filter_projection":
                yield from self.of(part.children[2], False)

    def _filtered(self, node: Node, at_root: bool, last: bool) -> Iterator[Node]:
        """`last` says that the node's items are those of the result."""
        kind, children = node.type, node.children
        if definition := self._definition(node, at_root):
            if self._is_new(definition, last):
                yield from self._filtered(definition, True, last)
        elif kind in CHAINS:
            for position, (child, rooted) in enumerate(self._children(node, at_root)):
                for each in self._filtered(child, rooted, last and position == len(children) - 1):
                    yield Node("pipe", (*children[:position], each))
        elif kind in PROJECTIONS:
            whole = last and children[1].type == "identity"
            yield from self._filtered(children[0], at_root, whole)
            bodies = list(self._filtered(children[1], False, last))
            if kind == "filter_projection" and not whole and (tested := tuple(tested_by(children[2]))):
                bodies.append(Node("multi_select_list", tested))
            yield from (Node(kind, (children[0], body, *children[2:])) for body in bodies)
        else:
            for child, rooted in self._children(node, at_root):
                yield from self._filtered(child, rooted, last and node.value != "lookup")
