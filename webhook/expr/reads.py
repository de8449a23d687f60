"""Which paths of its input an expression reads, worked out from its text alone.

This one analysis locates the failing field, lets the server decode only what rules read, lets `admit lint` check
paths against schemas, and tells which rules need a live request.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from msgspec import Struct

from webhook.base.data import EACH_ITEM, EACH_VALUE, Path, type_name
from webhook.expr.functions.function import Flow, Functions
from webhook.expr.tree import IN_TURN, Node
from webhook.expr.values import Types, types_of

_MAX_PATHS: Final = 64
_MAX_NESTING: Final = 6


class Origins(Struct, frozen=True, eq=False):
    """What a value may be: the input at any of `paths`, or something that the expression made."""

    paths: frozenset[Path] = frozenset()
    #: If it may be a list made by the expression, what the items may be.
    item: Origins | None = None
    #: If it may be a map made by the expression, what each value may be.
    fields: dict[str, Origins] = {}
    #: The types of literals and function results that it may be.
    types: Types = frozenset()

    @classmethod
    def at(cls, *path: str) -> Origins:
        return cls(frozenset({path}))

    def field(self, key: str) -> Origins:
        if key not in self.fields:
            return self._step(key)
        return union([self._step(key), self.fields[key]])

    def items(self) -> Origins:
        return union([self._step(EACH_ITEM), self.item]) if self.item else self._step(EACH_ITEM)

    def values(self) -> Origins:
        return union([self._step(EACH_VALUE), *self.fields.values()])

    def _step(self, step: str) -> Origins:
        return Origins(frozenset((*path, step) for path in self.paths))

    def parts(self) -> list[Origins]:
        """The origins of what lies in a list or map that the expression made."""
        return [*self.fields.values(), *([self.item] if self.item else [])]


def union(options: Iterable[Origins | None]) -> Origins:
    present = list(dict.fromkeys(each for each in options if each))
    if len(present) == 1:
        return present[0]
    items = [each.item for each in present if each.item]
    keys = dict.fromkeys(key for each in present for key in each.fields)
    return Origins(
        frozenset().union(*(each.paths for each in present)),
        union(items) if items else None,
        {key: union(each.fields.get(key) for each in present) for key in keys},
        frozenset().union(*(each.types for each in present)),
    )


class Analysis:
    """Follows expressions from `root`. Call `visit` for every expression of a rule, then ask for `reads`."""

    def __init__(self, functions: Functions, root: Origins) -> None:
        self.functions, self.root = functions, root
        #: For each node, what it is applied to and what it gives.
        self.inputs: dict[Node, Origins] = {}
        self.outputs: dict[Node, Origins] = {}
        self._used: set[Path] = set()
        self._visited: set[Path] = set()
        self._nesting: dict[Origins, int] = {}

    def reads(self) -> frozenset[Path]:
        """Paths, with wildcards, such that the results depend on nothing but what lies beneath them."""
        # A path that is only passed through still matters, by being there or not.
        paths = self._used | self._visited
        passed = {path[:length] for path in paths for length in range(len(path))}
        return frozenset(self._used | (self._visited - passed))

    def use(self, origins: Origins) -> None:
        """Note that all of a value matters."""
        pending, seen = [origins], set()
        while pending:
            if (each := pending.pop()) not in seen:
                seen.add(each)
                self._used |= each.paths
                pending += each.parts()

    def reach(self, origins: Origins) -> Origins:
        """Note that it matters whether a value is there."""
        self._visited |= origins.paths
        return origins

    def visit(self, node: Node, current: Origins | None = None) -> Origins:
        """The origins of a node's value. If they grow too many, all count as read and are followed no further."""
        self.inputs[node] = current = current or self.root
        origins = self.reach(self._follow(node, current))
        if origins is not self.root and (len(origins.paths) > _MAX_PATHS or self._depth(origins) > _MAX_NESTING):
            self.use(origins)
            origins = Origins()
        self.outputs[node] = origins
        return origins

    def _depth(self, origins: Origins) -> int:
        if not (origins.item or origins.fields):
            return 1
        if origins not in self._nesting:
            self._nesting[origins] = 1 + max(map(self._depth, origins.parts()), default=0)
        return self._nesting[origins]

    def _follow(self, node: Node, current: Origins) -> Origins:
        kind, children = node.type, node.children
        if kind in IN_TURN:
            for child in children:
                current = self.visit(child, current)
            return current
        match kind:
            case "field":
                return current.field(node.value)
            case "literal":
                return Origins(types=frozenset({type_name(node.value)}))
            case "index":
                return current.items()
            case "slice":
                return Origins(item=self.reach(current.items()))
            case "flatten":
                items = self.reach(self.visit(children[0], current).items())
                return Origins(item=union([items, items.items()]))
            case "projection" | "filter_projection" | "value_projection":
                source = self.visit(children[0], current)
                item = self.reach(source.values() if kind == "value_projection" else source.items())
                for condition in children[2:]:
                    self.use(self.visit(condition, item))
                return Origins(item=self.visit(children[1], item))
            case "comparator" | "not_expression":
                for child in children:
                    self.use(self.visit(child, current))
                return Origins(types=types_of("boolean"))
            case "and_expression" | "or_expression":
                left = self.visit(children[0], current)
                self.use(left)
                return union([left, self.visit(children[1], current)])
            case "multi_select_list":
                return Origins(item=union([self.visit(child, current) for child in children]))
            case "multi_select_dict":
                return Origins(fields={pair.value: self.visit(pair, current) for pair in children})
        return self._call(node, current)

    def _call(self, node: Node, current: Origins) -> Origins:
        function = self.functions[node.value]
        arguments = [self.visit(child, current) for child in node.children if child.type != "expref"]
        first = arguments[0] if arguments else self.root
        match function.flow:
            case Flow.ROOT:
                return self.root
            case Flow.BRANCH:
                self.use(first)
                return union(arguments[1:])
            case Flow.FIRST_SET:
                return union(arguments)
            case Flow.ALL_ITEMS:
                return Origins(item=union([self.reach(argument.items()) for argument in arguments]))
            case Flow.ENTRIES:
                entry = {"key": Origins(types=types_of("string")), "value": self.reach(first.values())}
                return Origins(item=Origins(fields=entry))
            case Flow.MEMBER:
                key = node.children[1]
                if key.type == "literal" and type(key.value) is str:
                    return first.field(key.value)
                self.use(arguments[1])
                return union([first.values(), first.items()])
        # Any other function may look at all of its arguments. Its flow only lets paths be checked and located.
        keys = [self.visit(child.children[0], first.items()) for child in node.children if child.type == "expref"]
        for each in (*arguments, *keys):
            self.use(each)
        match function.flow:
            case Flow.MAPPED:
                return Origins(item=keys[0])
            case Flow.SOME_ITEMS:
                return Origins(item=first.items())
            case Flow.ONE_ITEM:
                return first.items()
            case Flow.VALUES:
                return Origins(item=first.values())
            case Flow.REORDERED:
                return first
        return Origins(types=types_of(function.returns))
