"""Finds, at load, the expressions whose values go into a fingerprint, and so tell one violation from another.

Every value that a condition takes from the object is compared, except in two sorts of search:

- Where finding something is what fails the rule, as in `!(ports[?nodePort])`, the other items do not count.
- A search among a map's keys, as in `contains(keys(labels), 'owner')`, says nothing about the other keys.
"""

from collections.abc import Iterator, Mapping
from typing import Final

from webhook.expr.tree import CHAINS, PROJECTIONS, Node, call, parse
from webhook.policy.expression import FUNCTIONS, Expression
from webhook.policy.findings.fields import function_name, operands, plain_steps, sources, starts_with_root
from webhook.policy.names import OLD_NAMES

#: For each function that tests labels, the keys that its first argument looks at.
_KEYS_TESTED: Final = {
    "label_match": "keys(@ || `{}`)",
    "selector_match": "concat(keys(matchLabels || `{}`), matchExpressions[*].key)",
}


def compared_values(node: Node, variables: Mapping[str, Expression], *, fails_if: bool) -> list[Node]:
    """The compared values of a condition. `fails_if` is the truth value that makes the rule fail."""
    search = _Search(variables)
    search.add(node, True, fails_if)
    return search.found


def compared_beside_items(node: Node, variables: Mapping[str, Expression], item: Node | None = None) -> list[Node]:
    """The compared values of a list whose items each get a fingerprint: the other values that decide what it holds.

    A loop's items are told apart by name alone, so for a loop what its filters read of `item` is compared too.
    """
    search = _Search(variables)
    if not search.selects(node, True, opened=item is not None):
        return compared_values(node, variables, fails_if=True)
    search.add_steering(node, True, True)
    return search.found + [Node("pipe", (item, each)) for each in search.tested_on_items if item]


def _condition_of(node: Node) -> Node | None:
    """What chooses for a filter, an `if()` or an `&&`. It may compute anything: the result is still picked data."""
    if node.type == "filter_projection":
        return node.children[2]
    return node.children[0] if node.type == "and_expression" or function_name(node) == "if" else None


def _tested_by(condition: Node) -> Iterator[Node]:
    """The fields of its item that a filter's condition reads."""
    if condition.type in ("current", "identity") or plain_steps(condition):
        yield condition
    elif condition.type != "expref":
        for child in condition.children[:1] if condition.type in (*CHAINS, *PROJECTIONS) else condition.children:
            yield from _tested_by(child)


class _Search:
    """Gathers compared values in `found`.

    `at_root` says that a node is applied to the rule's scope, and not to an item. `fails_if` is the node's truth value
    that makes the rule fail, or None where that is not known.
    """

    def __init__(self, variables: Mapping[str, Expression]) -> None:
        self.found: list[Node] = []
        #: What filters test of the very items that make up the result.
        self.tested_on_items: list[Node] = []
        self._variables = variables
        self._selecting: dict[tuple[Node, bool], bool] = {}
        self._searched: set[tuple[object, ...]] = set()

    def _definition(self, node: Node, at_root: bool) -> Node | None:
        """The expression of the variable that a node names, if it names one."""
        named = at_root and node.type == "field" and node.value in self._variables
        return self._variables[node.value].tree if named else None

    def _is_new(self, *search: object) -> bool:
        """Whether a search has not been made yet. Variables that use one another would else take exponential time."""
        is_new = search not in self._searched
        self._searched.add(search)
        return is_new

    def selects(self, node: Node, at_root: bool, opened: bool = False) -> bool:
        """Whether a node only picks data out, and works nothing out from it.

        `opened` says that later steps pick from its value. `||` and `&&` then choose a value, and are no tests.
        """
        if definition := self._definition(node, at_root):
            if (definition, opened) not in self._selecting:
                self._selecting[definition, opened] = self.selects(definition, True, opened)
            return self._selecting[definition, opened]
        if node.type in ("comparator", "not_expression", "expref") or (node.type == "and_expression" and not opened):
            return False
        if node.type == "function_expression" and not FUNCTIONS[node.value].selects:
            return False
        if node.type == "or_expression" and not opened and node.children[1].type != "literal":
            return False
        opens = node.type in (*CHAINS, *PROJECTIONS) or function_name(node) == "lookup"
        return all(
            self.selects(child, rooted, opened or (opens and child is node.children[0]))
            for child, rooted in operands(node, at_root)
            if child is not _condition_of(node)
        )

    def _holds_keys(self, node: Node, at_root: bool, tested: tuple[Node, ...] = ()) -> bool:
        """Whether a search in this list looks only at the keys of a map in the new object, or at its finalizers."""
        if definition := self._definition(node, at_root):
            return self._holds_keys(definition, True, tested)
        if node.type == "or_expression":
            return self._holds_keys(node.children[0], at_root, tested)
        if any(part.type == "field" and part.value in OLD_NAMES for part in sources(node, self._variables)):
            return False
        if function_name(node) == "items":
            return {plain_steps(each) for each in tested} == {("key",)}
        return function_name(node) == "keys" or (plain_steps(node) or ())[-2:] == ("metadata", "finalizers")

    def add(self, node: Node, at_root: bool, fails_if: bool | None = None) -> None:
        """Add the compared values of any node."""
        if starts_with_root(node):
            at_root = True
        if node.type in ("literal", "identity", "current") or function_name(node) == "root":
            return
        if at_root and self.selects(node, True):
            self.found.append(node)
            self.add_steering(node, True, fails_if is True)
        elif at_root and (narrowed := self._narrowed(node, fails_if is True)):
            hits, collection, wanted = narrowed
            self.found.append(hits)
            self.add_steering(collection, False, fails_if is True)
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
            for child, rooted in operands(node, at_root):
                self.add(child, rooted, fails_if)

    def _narrowed(self, node: Node, hits_fail: bool) -> tuple[Node, Node, Node] | None:
        """For a search in which only the hits count: the hits, the collection, and what is looked for."""
        if function_name(node) not in ("contains", "label_match", "selector_match"):
            return None
        collection, wanted = node.children if node.value == "contains" else node.children[::-1]
        if not self.selects(collection, True):
            return None
        if node.value in _KEYS_TESTED:
            label = call("lookup", Node("pipe", (call("root"), collection)), Node("current"))
            keys = Node("pipe", (wanted, parse(_KEYS_TESTED[node.value])))
            return call("map", Node("expref", (label,)), keys), collection, wanted
        if not (hits_fail or self._holds_keys(collection, True)):
            return None
        is_list = Node("comparator", (call("type", collection), Node("literal", value="array")), "eq")
        hits = call("intersection", collection, Node("multi_select_list", (wanted,)))
        return call("if", is_list, hits, collection), collection, wanted

    def add_steering(self, selection: Node, last: bool, hits_fail: bool) -> None:
        """Add the values that decide what a selection picks, such as what a filter tests, if its result omits them."""
        if self._is_new(selection, last, hits_fail):
            self.found.extend(list(self._steering(selection, True, last, hits_fail)))

    def _steering(self, node: Node, at_root: bool, last: bool, hits_fail: bool) -> Iterator[Node]:
        """The values that steer a node, as expressions on its own input.

        `last` says that its items are those of the whole selection, and `hits_fail` that finding one fails the rule.
        """
        kind, children, function = node.type, node.children, function_name(node)
        if definition := self._definition(node, at_root):
            self.add_steering(definition, last, hits_fail)
        elif kind in CHAINS:
            for position, (child, rooted) in enumerate(operands(node, at_root)):
                for each in self._steering(child, rooted, last and position == len(children) - 1, hits_fail):
                    yield Node("pipe", (*children[:position], each))
        elif kind in PROJECTIONS:
            whole = last and children[1].type == "identity"
            yield from self._steering(children[0], at_root, whole, hits_fail)
            bodies = list(self._steering(children[1], False, last, hits_fail))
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
        elif condition := _condition_of(node):
            self.add(condition, at_root)
            if not at_root:
                yield from _tested_by(condition)
            for child in children[1:]:
                yield from self._steering(child, at_root, last, hits_fail)
        else:
            if function == "intersection":
                yield call(function, *children[::-1])
            last = last and function != "lookup" and kind not in ("multi_select_list", "multi_select_dict")
            for position, (child, rooted) in enumerate(operands(node, at_root)):
                # A key, and the list that difference() takes away, can fail the rule by what they lack.
                steers = position == 1 and function in ("lookup", "difference")
                searched = function in ("difference", "intersection") and not hits_fail
                if (steers or searched) and child.type != "literal" and not self._holds_keys(child, rooted):
                    yield child
                yield from self._steering(child, rooted, last and not steers, hits_fail and not steers)
