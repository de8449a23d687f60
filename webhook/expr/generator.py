"""Turns a syntax tree into straight-line Python."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final

from msgspec import Struct

from webhook.expr import calls, values
from webhook.expr.budget import MAP_STEPS
from webhook.expr.emitter import BOOLEAN, Emitter, Value
from webhook.expr.functions.function import Flow, Functions
from webhook.expr.tree import IN_TURN, OPERATORS, Node

_ARRAY: Final = frozenset({"array"})
_NULL: Final = frozenset({"null"})


class Virtual(Struct):
    """A map or list that need not be built, such as the names in a rule's scope, or cluster data."""

    field: Callable[[str], Value | Virtual]
    #: Builds the real thing, for an expression that needs more than a field of it.
    whole: Callable[[], Value]
    #: Of a list: builds a part of it that has every item for which a filter's condition is true or raises.
    narrowed: Callable[[Node], Value] | None = None
    #: Of a map: builds what lookup() gives for a key.
    member: Callable[[Value], Value] | None = None


class Generator:
    """Generates code for expressions that start from `root`. `loops` counts the loops that the code runs in."""

    def __init__(self, out: Emitter, functions: Functions, root: Value | Virtual, loops: int = 0) -> None:
        self.out, self.functions, self.root, self.loops = out, functions, root, loops

    def value(self, node: Node, current: Value | Virtual | None = None) -> Value:
        return _real(self._visit(node, current or self.root))

    def test(self, node: Node, current: Value | Virtual | None = None) -> Value:
        """Generate whether a node is true in JMESPath's sense, which can be cheaper than its value."""
        if node.type in ("and_expression", "or_expression"):
            return self._logic(node, current or self.root, self.test)
        value = self.value(node, current)
        if value.is_constant:
            return self.out.constant(values.truthy(value.constant))
        if value.types <= BOOLEAN | _NULL:
            return value
        return self.out.assign(self._truth(value), BOOLEAN)

    def _truth(self, value: Value) -> str:
        code = value.code
        if "number" not in value.types:
            return code
        return f"({code} is not None and ({code} or type({code}) in {self.out.bind(values.NUMBERS)}))"

    def _visit(self, node: Node, current: Value | Virtual) -> Value | Virtual:
        out, kind, children = self.out, node.type, node.children
        if kind in IN_TURN:
            for child in children:
                current = self._visit(child, current)
            return current
        match kind:
            case "field":
                return current.field(node.value) if isinstance(current, Virtual) else self.field(current, node.value)
            case "literal":
                return out.constant(node.value)
            case "index":
                return self.index(_real(current), node.value)
            case "slice":
                return out.assign(f"{out.bind(values.sliced)}({_real(current).code}, {out.bind(slice(*node.value))})")
            case "flatten":
                return out.assign(f"{out.bind(values.flatten)}({self.value(children[0], current).code}, r)")
            case "projection":
                return self.project(self.value(children[0], current), children[1])
            case "filter_projection":
                return self.project(_narrowed(self._visit(children[0], current), children[2]), *children[1:])
            case "value_projection":
                source = self.value(children[0], current).code
                items = out.assign(f"list({source}.values()) if type({source}) is dict else None")
                return self.project(items, children[1])
            case "comparator":
                return self.compare(node.value, self.value(children[0], current), self.value(children[1], current))
            case "and_expression" | "or_expression":
                return self._logic(node, current, self.value)
            case "not_expression":
                test = self.test(children[0], current)
                return out.constant(not test.constant) if test.is_constant else out.assign(f"not {test.code}", BOOLEAN)
            case "multi_select_list" | "multi_select_dict":
                return self.select(node, current)
            case "expref":
                return self.closure(children[0])
        function = self.functions[node.value]
        if function.flow is Flow.ROOT:
            return self.root
        if function.flow is Flow.BRANCH:
            return self.choose(children, current)
        if function.flow is Flow.MEMBER:
            return self.member(node, current)
        return calls.generate(out, node, function, lambda argument: self.value(argument, current))

    def member(self, node: Node, current: Value | Virtual) -> Value:
        """Generate lookup()."""
        collection, key = node.children
        source = self._visit(collection, current)
        if isinstance(source, Virtual) and source.member:
            return source.member(self.value(key, current))
        arguments = {collection: _real(source), key: self.value(key, current)}
        return calls.generate(self.out, node, self.functions[node.value], arguments.__getitem__)

    def field(self, source: Value, key: str) -> Value:
        if source.is_constant or "object" not in source.types:
            return self.out.constant(source.constant.get(key) if type(source.constant) is dict else None)
        code = f"{source.code}.get({self.out.bind(key)})"
        if len(source.types) > 1:
            code += f" if type({source.code}) is dict else None"
        return self.out.once((source.code, key), code)

    def index(self, source: Value, index: int) -> Value:
        code, length = source.code, self.out.bind(index + 1 if index >= 0 else -index)
        if "array" not in source.types:
            return self.out.constant(None)
        item = f"{code}[{self.out.bind(index)}]"
        return self.out.assign(f"{item} if type({code}) is list and len({code}) >= {length} else None")

    @contextmanager
    def loop(self, items: str, constant: bool = False) -> Iterator[Value]:
        """A block that runs for each of a list's items. Only a nested loop, which can be quadratic, costs budget."""
        if self.loops and not constant:
            self.out.line(f"if {items}: r.spend(len({items}))")
        item = self.out.name()
        self.loops += 1
        with self.out.block(f"for {item} in {items}"):
            yield Value(item)
        self.loops -= 1

    def project(self, source: Value, body: Node, condition: Node | None = None) -> Value:
        out = self.out
        if "array" not in source.types:
            return out.constant(None)
        result = out.assign("None", _ARRAY if source.types == _ARRAY else _ARRAY | _NULL)
        with out.block(f"if type({source.code}) is list"):
            out.line(f"{result.code} = []")
            with self.loop(source.code) as item:
                if condition:
                    out.line(f"if not {self.test(condition, item).code}: continue")
                each = self.value(body, item)
                if each.is_constant:
                    out.line("pass" if each.constant is None else f"{result.code}.append({each.code})")
                else:
                    out.line(f"if {each.code} is not None: {result.code}.append({each.code})")
        return result

    def compare(self, operator: str, left: Value, right: Value) -> Value:
        out = self.out
        if operator not in ("eq", "ne"):
            if "number" not in left.types & right.types:
                return out.constant(None)
            numbers = out.bind(values.NUMBERS)
            checks = [f"type({side.code}) in {numbers}" for side in (left, right) if len(side.types) > 1]
            code = f"{left.code} {OPERATORS[operator]} {right.code}"
            return out.assign(f"{code} if {' and '.join(checks)} else None" if checks else code, BOOLEAN | _NULL)
        if left.is_constant and right.is_constant:
            return out.constant(values.equal(left.constant, right.constant) == (operator == "eq"))
        if left.is_constant:
            left, right = right, left
        if right.types <= BOOLEAN | _NULL:
            code = f"{left.code} is {right.code}"
        elif right.types == {"number"}:
            code = f"{left.code} == {right.code} and type({left.code}) is not bool"
        elif {"string"} in (left.types, right.types) or right.constant in ([], {}):
            code = f"{left.code} == {right.code}"
        else:
            code = f"{out.bind(values.equal)}({left.code}, {right.code}, r)"
        return out.assign(code if operator == "eq" else f"not ({code})", BOOLEAN)

    def _logic(self, node: Node, current: Value | Virtual, operand: Callable[[Node, Value | Virtual], Value]) -> Value:
        both = node.type == "and_expression"
        left = operand(node.children[0], current)
        if left.is_constant:
            return operand(node.children[1], current) if values.truthy(left.constant) == both else left
        result = self.out.assign(left.code)
        with self.out.block(f"if {'' if both else 'not '}{self._truth(left)}"):
            right = operand(node.children[1], current)
            self.out.line(f"{result.code} = {right.code}")
        return Value(result.code, (left.types if both else left.types - _NULL) | right.types)

    def choose(self, branches: tuple[Node, ...], current: Value | Virtual) -> Value:
        condition = self.test(branches[0], current)
        if condition.is_constant:
            return self.value(branches[1 if condition.constant else 2], current)
        result = self.out.name()
        for header, branch in zip((f"if {condition.code}", "else"), branches[1:], strict=True):
            with self.out.block(header):
                self.out.line(f"{result} = {self.value(branch, current).code}")
        return Value(result)

    def select(self, node: Node, current: Value | Virtual) -> Value:
        """Generate a multiselect, which is null when it is applied to null."""
        if isinstance(current, Virtual) or "null" not in current.types:
            return self.collect(node, current)
        result = self.out.assign("None")
        with self.out.block(f"if {current.code} is not None"):
            self.out.line(f"{result.code} = {self.collect(node, current).code}")
        return result

    def collect(self, node: Node, current: Value | Virtual) -> Value:
        if node.type == "multi_select_list":
            items = [self.value(child, current) for child in node.children]
            if all(item.is_constant for item in items):
                return self.out.constant([item.constant for item in items])
            self._pay_in_a_loop(2 + len(items) // 4)
            return self.out.assign(f"[{', '.join(item.code for item in items)}]", _ARRAY)
        pairs = [f"{self.out.bind(pair.value)}: {self.value(pair, current).code}" for pair in node.children]
        self._pay_in_a_loop(MAP_STEPS + len(pairs))
        return self.out.assign(f"{{{', '.join(pairs)}}}", frozenset({"object"}))

    def _pay_in_a_loop(self, steps: int) -> None:
        """Charge for a list or map that is built for each item of a loop: together they can dwarf the input."""
        if self.loops:
            self.out.line(f"r.spend({steps})")

    def closure(self, body: Node) -> Value:
        """Generate an `&expression` as a nested function of one value."""
        name, argument = self.out.name(), self.out.name()
        self.loops += 1
        with self.out.block(f"def {name}({argument})"):
            self.out.line(f"return {self.value(body, Value(argument)).code}")
        self.loops -= 1
        return Value(name, frozenset({"expref"}))


def _narrowed(source: Value | Virtual, condition: Node) -> Value:
    return source.narrowed(condition) if isinstance(source, Virtual) and source.narrowed else _real(source)


def _real(value: Value | Virtual) -> Value:
    return value.whole() if isinstance(value, Virtual) else value
