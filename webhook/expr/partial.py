"""Evaluates expressions on data with unknowns. A result holds whatever their real values are, or is an `Unknown`.

A real value might also make a part raise, as in `length(unknown) || true`. That is called a risk. It does not show
in the result: `with_risk` reports it.
"""

import operator
from collections.abc import Callable
from contextvars import ContextVar
from typing import Final, TypeVar

from webhook.base.data import JSON, OTHER_KEYS, Unknown, dig, find_unknown
from webhook.expr import calls, values
from webhook.expr.budget import Context
from webhook.expr.emitter import Value
from webhook.expr.errors import EvaluationError
from webhook.expr.functions import standard, structural
from webhook.expr.functions.function import Function
from webhook.expr.generator import Generator, Virtual
from webhook.expr.tree import Node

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


class PartialGenerator(Generator):
    """Generates each operation as a call to a function below. Partial inputs are small, so speed is no concern."""

    def test(self, node: Node, current: Value | Virtual | None = None) -> Value:
        return self.apply(truth, self.value(node, current).code)

    def field(self, source: Value, key: str) -> Value:
        return super().field(source, key) if source.is_constant else self.apply(_field, source.code, self.out.bind(key))

    def index(self, source: Value, index: int) -> Value:
        return self.apply(_index, source.code, self.out.bind(index))

    def slice(self, source: Value, bounds: slice) -> Value:
        return self.apply(_slice, source.code, self.out.bind(bounds))

    def flatten(self, source: Value) -> Value:
        return self.apply(_flatten, source.code, "r")

    def values(self, source: Value) -> Value:
        return self.apply(_values, source.code)

    def project(self, source: Value, body: Node, condition: Node | None = None) -> Value:
        keep = self.closure(condition).code if condition else "None"
        return self.apply(_project, "r", source.code, self.closure(body).code, keep)

    def compare(self, operator: str, left: Value, right: Value) -> Value:
        return self.apply(_compare, "r", self.out.bind(operator), left.code, right.code)

    def logic(self, node: Node, current: Value | Virtual) -> Value:
        left, right = self.value(node.children[0], current), self.closure(node.children[1], current)
        return self.apply(_logic, repr(node.type == "and_expression"), left.code, right.code)

    def negate(self, operand: Node, current: Value | Virtual) -> Value:
        return self.apply(_negate, self.test(operand, current).code)

    def choose(self, *branches: Node, current: Value | Virtual) -> Value:
        options = [self.closure(branch, current).code for branch in branches[1:]]
        return self.apply(_choose, self.test(branches[0], current).code, *options)

    def select(self, node: Node, current: Value | Virtual) -> Value:
        if isinstance(current, Virtual) or current.is_constant:
            return super().select(node, current)
        result = self.apply(_existence, current.code)
        if any(part.type == "function_expression" for part in node.walk()):
            self.apply(note_risk, f"{self.out.bind(find_unknown)}({result.code})")
        with self.out.block(f"if {result.code} is True"):
            self.out.line(f"{result.code} = {self.collect(node, current).code}")
        return result

    def call(self, node: Node, function: Function, current: Value | Virtual) -> Value:
        arguments = [self.value(child, current).code for child in node.children]
        return self.apply(_call, "r", self.out.bind(function), *arguments)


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


def _field(source: JSON, key: str) -> JSON:
    return dig(source, (key,))


def _gap(items: JSON) -> Unknown | None:
    """An unknown that makes the length of a list unknown."""
    if type(items) is list:
        return next((_bare(item) for item in items if type(item) is Unknown), None)
    return _bare(items) if type(items) is Unknown else None


def _index(items: JSON, index: int) -> JSON:
    if type(items) is not list:
        return _gap(items)
    return _gap(items[: index + 1] if index >= 0 else items[index:]) or dig(items, (index,))


def _slice(items: JSON, bounds: slice) -> JSON:
    return _gap(items) or values.sliced(items, bounds)


def _flatten(items: JSON, context: Context) -> JSON:
    return _bare(items) if type(items) is Unknown else values.flatten(items, context)


def _values(mapping: JSON) -> JSON:
    if type(mapping) is dict:
        return [value for value in mapping.values() if value is not None or OTHER_KEYS not in mapping]
    return _bare(mapping) if type(mapping) is Unknown else None


def _project(context: Context, items: JSON, body: Callable[..., JSON], keep: Callable[..., JSON] | None) -> JSON:
    def result_for(item: JSON) -> JSON:
        kept = truth(keep(item)) if keep else True
        if isinstance(kept, Unknown):
            _rehearse(kept, body, item)
            return kept
        return body(item) if kept else None

    def of_unknown_items(unknown: Unknown) -> Unknown:
        _rehearse(unknown, result_for, _bare(unknown))
        return _bare(unknown)

    if type(items) is not list:
        return of_unknown_items(items) if type(items) is Unknown else None
    context.spend(len(items))
    results = (of_unknown_items(item) if type(item) is Unknown else result_for(item) for item in items)
    return [result for result in results if result is not None]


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


def _logic(both: bool, left: JSON, right: Callable[[], JSON]) -> JSON:
    settled = truth(left)
    if not isinstance(settled, Unknown):
        return right() if settled == both else left
    other = truth(_rehearse(settled, right))
    return _bare(settled, not both) if other is (not both) else settled


def _negate(settled: bool | Unknown) -> JSON:
    return settled if isinstance(settled, Unknown) else not settled


def _choose(settled: bool | Unknown, then: Callable[[], JSON], otherwise: Callable[[], JSON]) -> JSON:
    if not isinstance(settled, Unknown):
        return then() if settled else otherwise()
    _rehearse(settled, then)
    _rehearse(settled, otherwise)
    return settled


def _call(context: Context, function: Function, *arguments: JSON) -> JSON:
    run, first = function.run, arguments[0] if arguments else None
    if run is standard.not_null:
        for argument in arguments:
            if exists := _existence(argument):
                return argument if exists is True else exists
        return None
    unknown = find_unknown(list(arguments))
    if unknown is None:
        if "expref" in function.params:
            return _call_with_expref(context, function, arguments)
        return calls.invoke(context, function, list(arguments))
    if _may_raise(context, function, arguments):
        note_risk(unknown)
    if run is structural.concat and all(type(each) in (list, Unknown) or each is None for each in arguments):
        return run(*([each] if type(each) is Unknown else each for each in arguments))
    if run is structural.lookup and type(arguments[1]) is str:
        return _field(first, arguments[1])
    if run is structural.items and type(first) is dict:
        shown = [(key, value) for key, value in first.items() if value is not None]
        return [value if type(value) is Unknown else {"key": key, "value": value} for key, value in shown]
    if run is len and type(first) is list and all(_existence(item) is True for item in first):
        return len(first)
    if run is standard.contains and type(first) is list and not find_unknown(arguments[1]):
        shown = [item for item in first if not find_unknown(item)]
        return standard.contains(context, shown, arguments[1]) or _bare(unknown)
    return _bare(unknown)


def _may_raise(context: Context, function: Function, arguments: tuple[JSON, ...]) -> bool:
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


def _call_with_expref(context: Context, function: Function, arguments: tuple[JSON, ...]) -> JSON:
    """Call sort_by() or its like on a list without unknowns. Its `&key` can still reach one, through root()."""

    def whole(key: Callable[[JSON], JSON]) -> Callable[[JSON], JSON]:
        def run(item: JSON) -> JSON:
            if unknown := find_unknown(result := key(item)):
                raise _MetUnknown(unknown)
            return result

        return run

    try:
        return calls.invoke(context, function, [whole(each) if callable(each) else each for each in arguments])
    except _MetUnknown as met:
        note_risk(met.args[0])
        return _bare(met.args[0])
