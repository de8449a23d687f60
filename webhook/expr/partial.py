"""Interprets expressions on data with unknowns. A result holds whatever their real values are, or is an `Unknown`.

A real value might also make a part raise, as in `length(unknown) || true`. That is called a risk. It does not show
in the result: `with_risk` reports it.
"""

import operator
from collections.abc import Callable
from contextvars import ContextVar
from typing import Final, TypeVar

from msgspec import Struct

from webhook.base.data import JSON, OTHER_KEYS, Unknown, dig, find_unknown
from webhook.expr import calls, values
from webhook.expr.budget import MAP_STEPS, Context
from webhook.expr.errors import EvaluationError
from webhook.expr.functions import standard, structural
from webhook.expr.functions.function import Flow, Function, Functions
from webhook.expr.tree import IN_TURN, Node

_ORDERINGS: Final = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
_T = TypeVar("_T")
_risk: ContextVar[Unknown | None] = ContextVar("risk", default=None)


def with_risk(run: Callable[..., _T], *arguments: object) -> tuple[_T, Unknown | None]:
    """The result of `run`, and an unknown whose real value could have made one of its expressions raise instead."""
    outer = _risk.set(None)
    try:
        return run(*arguments), _risk.get()
    finally:
        _risk.reset(outer)


def note_risk(unknown: Unknown | None) -> None:
    """Tell the enclosing `with_risk` that an unknown could have made a part raise. The first one is kept."""
    if _risk.get() is None:
        _risk.set(unknown)


class LazyMap(Struct):
    """A map whose fields are fetched on demand, such as the names in a rule's scope."""

    field: Callable[[str], JSON]
    whole: Callable[[], JSON]


class Interpreter(Struct):
    """Walks the tree for each evaluation. Partial inputs are few, so compiling for them would cost more."""

    context: Context
    functions: Functions
    root: JSON

    def value(self, node: Node, current: JSON) -> JSON:
        result = self._visit(node, current)
        return result.whole() if type(result) is LazyMap else result

    def _visit(self, node: Node, current: JSON) -> JSON:
        kind, children = node.type, node.children
        if kind == "field":
            return current.field(node.value) if type(current) is LazyMap else dig(current, (node.value,))
        if kind in IN_TURN:
            for child in children:
                plain = child.type == "field" and type(current) is not LazyMap
                current = dig(current, (child.value,)) if plain else self._visit(child, current)
            return current
        match kind:
            case "literal":
                return node.value
            case "index" if type(current) is list:
                passed = current[: node.value + 1] if node.value >= 0 else current[node.value :]
                return _gap(passed) or dig(current, (node.value,))
            case "index":
                return _gap(current)
            case "slice":
                return _gap(current) or values.sliced(current, slice(*node.value))
            case "flatten":
                items = self.value(children[0], current)
                return _bare(items) if type(items) is Unknown else values.flatten(items, self.context)
            case "projection" | "filter_projection":
                return self._project(self.value(children[0], current), *children[1:])
            case "value_projection":
                return self._project(_values(self.value(children[0], current)), children[1])
            case "comparator":
                return _compare(self.context, node.value, *[self.value(child, current) for child in children])
            case "and_expression" | "or_expression":
                return self._logic(children[0], children[1], current, both=kind == "and_expression")
            case "not_expression":
                holds = truth(self.value(children[0], current))
                return holds if type(holds) is Unknown else not holds
            case "multi_select_list" | "multi_select_dict":
                return self._select(node, current)
            case "expref":
                return lambda item: self.value(children[0], item)
        function = self.functions[node.value]
        if function.flow is Flow.ROOT:
            return self.root
        if function.flow is not Flow.BRANCH:
            return _call(self.context, function, [self.value(child, current) for child in children])
        holds = truth(self.value(children[0], current))
        if not isinstance(holds, Unknown):
            return self.value(children[1 if holds else 2], current)
        for branch in children[1:]:
            _rehearse(holds, self.value, branch, current)
        return holds

    def _project(self, items: JSON, body: Node, condition: Node | None = None) -> JSON:
        def result_for(item: JSON) -> JSON:
            kept = truth(self.value(condition, item)) if condition else True
            if isinstance(kept, Unknown):
                _rehearse(kept, self.value, body, item)
                return kept
            return self.value(body, item) if kept else None

        def of_unknown_items(unknown: Unknown) -> Unknown:
            _rehearse(unknown, result_for, _bare(unknown))
            return _bare(unknown)

        if type(items) is not list:
            return of_unknown_items(items) if type(items) is Unknown else None
        self.context.spend(len(items))
        results = (of_unknown_items(item) if type(item) is Unknown else result_for(item) for item in items)
        return [result for result in results if result is not None]

    def _logic(self, left: Node, right: Node, current: JSON, both: bool) -> JSON:
        holds = truth(first := self.value(left, current))
        if not isinstance(holds, Unknown):
            return self.value(right, current) if holds == both else first
        other = truth(_rehearse(holds, self.value, right, current))
        return _bare(holds, not both) if other is (not both) else holds

    def _select(self, node: Node, current: JSON) -> JSON:
        if (exists := _existence(current)) is not True:
            if any(part.type == "function_expression" for part in node.walk()):
                note_risk(exists)
            return exists
        self.context.spend(MAP_STEPS + len(node.children))
        if node.type == "multi_select_list":
            return [self.value(child, current) for child in node.children]
        return {pair.value: self.value(pair, current) for pair in node.children}


def _bare(unknown: Unknown, truth: bool | None = None) -> Unknown:
    """A copy of an unknown that keeps only its cause: a result that depends on it need not share its truth."""
    return Unknown(unknown.path, unknown.hint, truth)


def _rehearse(unknown: Unknown, part: Callable[..., JSON], *arguments: JSON) -> JSON:
    """Run a part that an unknown may keep from running. An error is then only a risk, and gives that unknown."""
    try:
        return part(*arguments)
    except Exception:
        note_risk(unknown)
        return _bare(unknown)


def _existence(value: JSON) -> JSON:
    """True for a value that is surely not null, None for null, else an `Unknown`.

    A map or list that shows nothing but unknowns may not be there at all.
    """
    if type(value) is Unknown:
        return _bare(value)
    if type(value) in (dict, list) and (unknown := find_unknown(value)):
        children = value.values() if type(value) is dict else value
        return any(_existence(child) is True for child in children) or _bare(unknown)
    return None if value is None else True


def truth(value: JSON) -> bool | Unknown:
    """Whether a value is true in JMESPath's sense, or the unknown on which that depends."""
    if type(value) is Unknown:
        return value if value.truth is None else value.truth
    exists = _existence(value)
    return exists if type(exists) is Unknown else values.truthy(value)


def _gap(items: JSON) -> Unknown | None:
    """An unknown that makes the length of a list unknown."""
    if type(items) is list:
        return next((_bare(item) for item in items if type(item) is Unknown), None)
    return _bare(items) if type(items) is Unknown else None


def _values(mapping: JSON) -> JSON:
    if type(mapping) is dict:
        return [value for value in mapping.values() if value is not None or OTHER_KEYS not in mapping]
    return _bare(mapping) if type(mapping) is Unknown else None


def _compare(context: Context, name: str, left: JSON, right: JSON) -> JSON:
    for one, other in ((left, right), (right, left)):
        if unknown := find_unknown(one):
            # A map or list that surely exists differs from every scalar.
            if _existence(one) is not True or type(other) in (dict, list, Unknown):
                return _bare(unknown)
            return None if name in _ORDERINGS else name == "ne"
    if name in _ORDERINGS:
        numbers = type(left) in values.NUMBERS and type(right) in values.NUMBERS
        return _ORDERINGS[name](left, right) if numbers else None
    return values.equal(left, right, context) == (name == "eq")


def _call(context: Context, function: Function, arguments: list[JSON]) -> JSON:
    run, first = function.run, arguments[0] if arguments else None
    if run is standard.not_null:
        for argument in arguments:
            if exists := _existence(argument):
                return argument if exists is True else exists
        return None
    unknown = find_unknown(arguments)
    if unknown is None:
        return _invoke(context, function, arguments)
    if _may_raise(context, function, arguments):
        note_risk(unknown)
    if run is structural.concat and all(type(each) in (list, Unknown) or each is None for each in arguments):
        return run(*([each] if type(each) is Unknown else each for each in arguments))
    if run is structural.lookup and type(arguments[1]) is str:
        return dig(first, (arguments[1],))
    if run is structural.items and type(first) is dict:
        shown = [(key, value) for key, value in first.items() if value is not None]
        return [value if type(value) is Unknown else {"key": key, "value": value} for key, value in shown]
    if run is len and type(first) is list and all(_existence(item) is True for item in first):
        return len(first)
    if run is standard.contains and type(first) is list and not find_unknown(arguments[1]):
        shown = [item for item in first if not find_unknown(item)]
        return standard.contains(context, shown, arguments[1]) or _bare(unknown)
    return _bare(unknown)


def _may_raise(context: Context, function: Function, arguments: list[JSON]) -> bool:
    if not function.total:
        return True
    for position, argument in enumerate(arguments):
        declared = function.param(position)
        if declared == "any":
            continue
        if type(argument) is Unknown or ("null" not in declared and _existence(argument) is not True):
            return True
        try:
            values.accept(context, function, position, argument)
        except EvaluationError:
            return True
    return False


class _MetUnknown(Exception):
    """Carries an `Unknown` out of a function that cannot handle one."""


def _invoke(context: Context, function: Function, arguments: list[JSON]) -> JSON:
    """Call a function on arguments without unknowns. An `&expression` can still reach one, through root()."""

    def known(value: JSON) -> JSON:
        if unknown := find_unknown(value):
            raise _MetUnknown(unknown)
        return value

    guarded = [(lambda item, key=each: known(key(item))) if callable(each) else each for each in arguments]
    try:
        return calls.invoke(context, function, guarded)
    except _MetUnknown as met:
        note_risk(met.args[0])
        return _bare(met.args[0])
