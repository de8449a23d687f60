"""Finds the equalities in a filter that let an index stand in for a scan of the list.

An index only narrows the list, and the filter still runs on what is left. So the result is that of a scan, as long as
the filter would be false, and would not raise, for each item that is left out.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Final, TypeAlias
from weakref import WeakValueDictionary

from msgspec import Struct

from webhook.base.data import JSON
from webhook.expr.budget import Context, OverBudget
from webhook.expr.compile import compile_tree
from webhook.expr.errors import EvaluationError
from webhook.expr.functions.function import Flow, Functions
from webhook.expr.functions.library import identity_of
from webhook.expr.tree import CHAINS, PROJECTIONS, Node, conjuncts
from webhook.expr.values import truthy

#: Gives the values that an item is filed under.
Keys: TypeAlias = Callable[[Context, JSON], Sequence[JSON]]

#: Where an item is filed if its keys raise or cost too much. Every search visits those items.
UNSURE: Final = object()
#: No rule pays for filing an item, so it must be cheap.
_STEPS_FOR_AN_ITEM: Final = 2_000
_MAX_PROBES: Final = 4
#: The nodes that never raise, and whose children all start from the node's own input.
_OPERATORS: Final = ("comparator", "not_expression", "and_expression", "or_expression")


class Index:
    """A way to file items. Make one with `shared_index`."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys

    def filed_under(self, item: JSON) -> set[Hashable]:
        """The `identity_of` each of an item's keys, or else `UNSURE`."""
        context = Context(_STEPS_FOR_AN_ITEM)
        try:
            return {identity_of(context, key) for key in self.keys(context, item)}
        except (Exception, OverBudget):
            return {UNSURE}


_IN_USE: Final[WeakValueDictionary[Hashable, Index]] = WeakValueDictionary()


def shared_index(meaning: Hashable, keys: Keys) -> Index:
    """One index for all the rules that file items alike, so that a policy that is compiled again finds it built."""
    return _IN_USE.setdefault(meaning, Index(keys))


def meaning_of(node: Node) -> Hashable:
    """Equal for two trees that differ only in where they are written."""
    return node.type, repr(node.value), *map(meaning_of, node.children)


class Probe(Struct):
    """Only the items that `index` files under the value of `wanted` can pass a filter."""

    index: Index
    wanted: Node
    #: Other parts of the filter that do not depend on the item. If one raises, a scan must show for which items.
    provided: list[Node]


def probes(condition: Node, functions: Functions) -> list[Probe]:
    """The ways to narrow a list for a filter's condition. Each is enough by itself."""
    found = []
    for equality in _Planner(functions).equalities(condition):
        index = shared_index(equality.meaning, equality.keys)
        found.append(Probe(index, equality.wanted, equality.provided))
        if len(found) == _MAX_PROBES:
            break
    return found


class _Equality(Struct):
    """A condition is false for an item unless `wanted` is among its `keys`."""

    meaning: Hashable
    keys: Keys
    wanted: Node
    provided: list[Node] = []


class _Planner:
    def __init__(self, functions: Functions) -> None:
        self._functions = functions

    def equalities(self, condition: Node) -> Iterator[_Equality]:
        """Those among the operands of `&&`, up to the first operand of which only a scan can tell if it raises."""
        tests: list[Node] = []
        provided: list[Node] = []
        for operand in conjuncts(condition):
            for each in self._equalities_in(operand):
                meaning = each.meaning, *map(meaning_of, tests)
                keys = self._after(tests, each.keys)
                yield _Equality(meaning, keys, each.wanted, [*provided, *each.provided])
            if self._of_item(operand):
                tests.append(operand)
                continue
            for part in self._operands(operand):
                if self._liftable(part):
                    provided.append(part)
                elif not self._of_item(part):
                    return
                elif part.can_raise():
                    # A test that is always true, unless the part raises.
                    tests.append(Node("or_expression", (part, Node("literal", value=True))))

    def _equalities_in(self, node: Node) -> Iterator[_Equality]:
        if node.type == "comparator" and node.value == "eq":
            for key, wanted in (node.children, node.children[::-1]):
                if self._of_item(key) and not self._fixed(key) and self._liftable(wanted):
                    yield _Equality(("is", meaning_of(key)), self._one_key(key), wanted)
        elif node.type == "function_expression" and node.value == "contains":
            source, wanted = node.children
            if self._of_item(source) and not self._fixed(source) and self._liftable(wanted):
                yield _Equality(("contains", meaning_of(source)), self._listed_keys(source), wanted)
        elif node.type == "filter_projection" and self._of_item(source := node.children[0]):
            for inner in self.equalities(node.children[2]):
                meaning = "any", meaning_of(source), inner.meaning
                yield _Equality(meaning, self._keys_of_each(source, inner.keys), inner.wanted, inner.provided)

    def _one_key(self, node: Node) -> Keys:
        key = compile_tree(node, self._functions)
        return lambda context, item: [key(context, item)]

    def _listed_keys(self, node: Node) -> Keys:
        source = compile_tree(node, self._functions)

        def keys(context: Context, item: JSON) -> Sequence[JSON]:
            if type(listed := source(context, item)) is not list:
                raise EvaluationError("only contains() itself can search what is not a list")
            context.spend(len(listed))
            return listed

        return keys

    def _keys_of_each(self, node: Node, inner: Keys) -> Keys:
        source = compile_tree(node, self._functions)

        def keys(context: Context, item: JSON) -> Sequence[JSON]:
            if type(listed := source(context, item)) is not list:
                return ()
            context.spend(len(listed))
            return [key for each in listed for key in inner(context, each)]

        return keys

    def _after(self, tests: list[Node], keys: Keys) -> Keys:
        """The keys of an item that passes the tests, and none for any other."""
        if not tests:
            return keys
        compiled = [compile_tree(test, self._functions) for test in tests]
        return lambda context, item: keys(context, item) if all(truthy(t(context, item)) for t in compiled) else ()

    def _operands(self, node: Node) -> Iterator[Node]:
        """The largest parts beneath a node's operators that depend on the item alone, or not at all."""
        if node.type in _OPERATORS and not (self._of_item(node) or self._fixed(node)):
            for child in node.children:
                yield from self._operands(child)
        else:
            yield node

    def _of_item(self, node: Node) -> bool:
        """Whether a node depends on nothing but the item."""
        return not any(map(self._is_root, node.walk()))

    def _fixed(self, node: Node) -> bool:
        """Whether a node has the same value for every item."""
        if node.type in (*CHAINS, *PROJECTIONS, "flatten"):
            return self._fixed(node.children[0])
        if node.type in (*_OPERATORS, "function_expression"):
            return all(child.type == "expref" or self._fixed(child) for child in node.children)
        return node.type == "literal"

    def _liftable(self, node: Node) -> bool:
        """Whether to evaluate a node ahead of the filter too. With filters in filters, code would double each time."""
        return self._fixed(node) and sum(each.type == "filter_projection" for each in node.walk()) <= 1

    def _is_root(self, node: Node) -> bool:
        return node.type == "function_expression" and self._functions[node.value].flow is Flow.ROOT
