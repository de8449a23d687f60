"""Witnesses: the expressions whose values tell one violation from another, for the update rule.

Every value that a condition takes from the object is a witness, with two exceptions, both in searches:

- Where finding something is what fails the rule, as in `!(ports[?nodePort])`, the other items do not count.
- A search among a map's keys, as in `contains(keys(labels), 'owner')`, says nothing about the other keys.
"""

from collections.abc import Iterator, Mapping
from typing import Final

from webhook.expr.tree import CHAINS, PROJECTIONS, Node
from webhook.policy.expression import FUNCTIONS, Expression
from webhook.policy.findings.fields import is_root_call, plain_steps, sources

_HAS_ITEMS: Final = (*CHAINS, *PROJECTIONS)


def witnesses(node: Node, variables: Mapping[str, Expression], *, fails_if: bool) -> list[Node]:
    """The witnesses of a condition. `fails_if` is the truth value that makes the rule fail."""
    search = _Search(variables)
    search.add(node, True, fails_if)
    return search.found


def witnesses_beside_items(node: Node, variables: Mapping[str, Expression], item: Node | None = None) -> list[Node]:
    """The witnesses of a list whose items are compared one by one: only what those items do not show.

    A loop's items are compared by name alone. For a loop, `item` is its binding, on which the list's filters are read.
    """
    search = _Search(variables)
    if not search.selects(node, True):
        return witnesses(node, variables, fails_if=True)
    search.add_hidden(node, True, True)
    return search.found + [Node("pipe", (item, each)) for each in search.tested_on_items if item]


def _tested_by(condition: Node) -> Iterator[Node]:
    """The fields of its item that a filter's condition reads."""
    if condition.type in ("current", "identity") or plain_steps(condition):
        yield condition
    elif condition.type != "expref":
        for child in condition.children[: 1 if condition.type in _HAS_ITEMS else None]:
            yield from _tested_by(child)


def _call(name: str, *arguments: Node) -> Node:
    return Node("function_expression", arguments, name)


def _function(node: Node) -> str:
    return node.value if node.type == "function_expression" else ""


class _Search:
    """Gathers witnesses in `found`.

    `at_root` says that a node is applied to the rule's scope, and not to an item. `fails_if` is the node's truth value
    that makes the rule fail, or None where that is not known.
    """

    def __init__(self, variables: Mapping[str, Expression]) -> None:
        self.found: list[Node] = []
        #: What filters test of the very items that make up the result.
        self.tested_on_items: list[Node] = []
        self._variables = variables
        self._selecting: dict[Node, bool] = {}
        self._searched: set[tuple[object, ...]] = set()

    def _definition(self, node: Node, at_root: bool) -> Node | None:
        named = at_root and node.type == "field" and node.value in self._variables
        return self._variables[node.value].tree if named else None

    def _children(self, node: Node, at_root: bool) -> Iterator[tuple[Node, bool]]:
        for position, child in enumerate(node.children):
            if position and node.type in _HAS_ITEMS:
                yield child, position == 1 and node.type in CHAINS and is_root_call(node.children[0])
            else:
                yield child, at_root and node.type != "expref"

    def _is_new(self, *search: object) -> bool:
        size = len(self._searched)
        self._searched.add(search)
        return len(self._searched) > size

    def selects(self, node: Node, at_root: bool) -> bool:
        """Whether a node only picks data out, and works nothing out from it."""
        if definition := self._definition(node, at_root):
            if definition not in self._selecting:
                self._selecting[definition] = self.selects(definition, True)
            return self._selecting[definition]
        if node.type in ("comparator", "not_expression", "and_expression", "expref"):
            return False
        if node.type == "function_expression" and not FUNCTIONS[node.value].selects:
            return False
        if node.type == "or_expression" and node.children[1].type != "literal":
            return False
        children = list(self._children(node, at_root))[: 2 if node.type == "filter_projection" else None]
        return all(self.selects(*child) for child in children)

    def _holds_keys(self, node: Node, at_root: bool, tested: tuple[Node, ...] = ()) -> bool:
        """Whether a search in this list looks only at the keys of a map in the new object, or at its finalizers."""
        if definition := self._definition(node, at_root):
            return self._holds_keys(definition, True, tested)
        if node.type == "or_expression":
            return self._holds_keys(node.children[0], at_root, tested)
        if any(part.value == "oldObject" for part in sources(node, self._variables)):
            return False
        if _function(node) == "items":
            return {plain_steps(each) for each in tested} == {("key",)}
        return _function(node) == "keys" or (plain_steps(node) or ())[-2:] == ("metadata", "finalizers")

    def add(self, node: Node, at_root: bool, fails_if: bool | None = None) -> None:
        """Add the witnesses of any node."""
        if node.type in CHAINS and is_root_call(node.children[0]):
            at_root = True
        if node.type in ("literal", "identity", "current") or is_root_call(node):
            return
        if at_root and self.selects(node, True):
            self.found.append(node)
            self.add_hidden(node, True, fails_if is True)
        elif at_root and (narrowed := self._narrowed(node, fails_if is True)):
            hits, collection, wanted = narrowed
            self.found.append(hits)
            self.add_hidden(collection, False, fails_if is True)
            self.add(wanted, True)
        elif definition := self._definition(node, at_root):
            if self._is_new(definition, fails_if):
                self.add(definition, True, fails_if)
        elif at_root and node.type in CHAINS and len(node.children) > 2:
            self.add(Node(node.type, (Node(node.type, node.children[:-1]), node.children[-1])), True)
        else:
            if node.type == "not_expression" and fails_if is not None:
                fails_if = not fails_if
            elif node.type not in ("and_expression", "or_expression"):
                fails_if = None
            for child, rooted in self._children(node, at_root):
                self.add(child, rooted, fails_if)

    def _narrowed(self, node: Node, hits_fail: bool) -> tuple[Node, Node, Node] | None:
        """For a search in which only the hits count: the hits, the collection, and what is looked for."""
        if _function(node) not in ("contains", "label_match"):
            return None
        collection, wanted = node.children if node.value == "contains" else node.children[::-1]
        if not self.selects(collection, True):
            return None
        if node.value == "label_match":
            label = _call("lookup", Node("pipe", (_call("root"), collection)), Node("current"))
            keys = _call("keys", Node("or_expression", (wanted, Node("literal", value={}))))
            return _call("map", Node("expref", (label,)), keys), collection, wanted
        if not (hits_fail or self._holds_keys(collection, True)):
            return None
        is_list = Node("comparator", (_call("type", collection), Node("literal", value="array")), "eq")
        hits = _call("intersection", collection, Node("multi_select_list", (wanted,)))
        return _call("if", is_list, hits, collection), collection, wanted

    def add_hidden(self, selection: Node, last: bool, hits_fail: bool) -> None:
        """Add the values that steer a selection and that its result does not show."""
        if self._is_new(selection, last, hits_fail):
            self.found.extend(list(self._hidden(selection, True, last, hits_fail)))

    def _hidden(self, node: Node, at_root: bool, last: bool, hits_fail: bool) -> Iterator[Node]:
        """Those values, as expressions on the node's own input. `last` says that its items are those of the result."""
        kind, children, function = node.type, node.children, _function(node)
        if definition := self._definition(node, at_root):
            self.add_hidden(definition, last, hits_fail)
        elif kind in CHAINS:
            for position, (child, rooted) in enumerate(self._children(node, at_root)):
                for each in self._hidden(child, rooted, last and position == len(children) - 1, hits_fail):
                    yield Node("pipe", (*children[:position], each))
        elif kind in PROJECTIONS:
            whole = last and children[1].type == "identity"
            yield from self._hidden(children[0], at_root, whole, hits_fail)
            bodies = list(self._hidden(children[1], False, last, hits_fail))
            if kind == "filter_projection":
                self.add(children[2], False)
                tested = Node("multi_select_list", tuple(_tested_by(children[2])))
                if not (hits_fail or self._holds_keys(children[0], at_root, tested.children)):
                    yield Node("projection", (children[0], tested))
                elif whole:
                    self.tested_on_items.append(tested)
                else:
                    bodies.append(tested)
            yield from (Node(kind, (children[0], body, *children[2:])) for body in bodies)
        else:
            if function == "intersection":
                yield _call(function, *children[::-1])
            last = last and function != "lookup" and kind not in ("multi_select_list", "multi_select_dict")
            for position, (child, rooted) in enumerate(self._children(node, at_root)):
                # A key, and the list that difference() takes away, can fail the rule by what they lack.
                steers = position == 1 and function in ("lookup", "difference")
                searched = function in ("difference", "intersection") and not hits_fail
                if (steers or searched) and child.type != "literal" and not self._holds_keys(child, rooted):
                    yield child
                yield from self._hidden(child, rooted, last and not steers, hits_fail and not steers)
