"""Generates function calls: type checks, work done once at load, and the calls that are cheaper written in place."""

import operator
from collections.abc import Callable
from typing import Final

from webhook.base.data import JSON
from webhook.expr.budget import MAP_STEPS, Context, OverBudget
from webhook.expr.emitter import BOOLEAN, Emitter, Value
from webhook.expr.errors import EvaluationError
from webhook.expr.functions import standard, structural
from webhook.expr.functions.function import Function
from webhook.expr.tree import Node
from webhook.expr.values import SHORT_LIST, SHORT_STRING, accept, types_of

_PYTHON_TYPES: Final = {"string": "str", "array": "list", "object": "dict"}


def generate(out: Emitter, node: Node, function: Function, evaluate: Callable[[Node], Value]) -> Value:
    if function.run is standard.not_null and not any(map(Node.can_raise, node.children[1:])):
        return _first_not_null(out, node, evaluate)
    arguments = [evaluate(child) for child in node.children]
    if not function.takes_context and all(argument.is_constant for argument in arguments):
        try:
            return out.constant(invoke(Context(10_000), function, [argument.constant for argument in arguments]))
        except (Exception, OverBudget):
            pass  # It is an error only if it is reached.
    if in_place := _in_place(out, function, arguments):
        return in_place
    codes = [_argument(out, node, function, position, argument) for position, argument in enumerate(arguments)]
    if function.run is structural.concat:
        return out.assign(f"[{', '.join(f'*({code} or ())' for code in codes)}]", types_of("array"))
    if function.run is structural.items:
        out.line(f"if {codes[0]}: r.spend({MAP_STEPS} * len({codes[0]}))")
        return out.assign(f"{out.bind(function.run)}({codes[0]}) if {codes[0]} else []", types_of("array"))
    if function.run is standard.contains and arguments[1].types == {"string"}:
        return out.assign(f"{codes[1]} in {codes[0]}", BOOLEAN)
    callee = codes.pop(0) if function.run is operator.call else out.bind(function.run)
    if function.takes_context:
        return out.assign(f"{callee}({', '.join(['r', *codes])})", types_of(function.returns))
    call = f"{callee}({', '.join(codes)})"
    return out.once(call, call, types_of(function.returns))


def invoke(context: Context, function: Function, arguments: list[JSON]) -> JSON:
    """Call a function without generated code: check and prepare every argument, then run it."""
    prepared = [context] if function.takes_context else []
    for position, argument in enumerate(arguments):
        accept(context, function, position, argument)
        prepared.append(function.prepare[position](argument) if position in function.prepare else argument)
    return function.run(*prepared)


def _first_not_null(out: Emitter, node: Node, evaluate: Callable[[Node], Value]) -> Value:
    result = out.assign(evaluate(node.children[0]).code)
    for child in node.children[1:]:
        with out.block(f"if {result.code} is None"):
            out.line(f"{result.code} = {evaluate(child).code}")
    return result


def _in_place(out: Emitter, function: Function, arguments: list[Value]) -> Value | None:
    """Code for a common call that needs neither the function nor the usual checks, or None."""
    if function.run is standard.contains:
        options, item = arguments[0].constant, arguments[1].code
        if type(options) is list and all(type(option) is str or option is None for option in options):
            hashable = f"{item} is None or type({item}) is str" if None in options else f"type({item}) is str"
            return out.assign(f"({hashable}) and {item} in {out.bind(frozenset(options))}", BOOLEAN)
    # length() and lookup() take constant time, so they must not be charged for the length of their argument.
    elif function.run is len:
        code, sized = arguments[0].code, out.bind((list, str, dict))
        out.line(f"if type({code}) not in {sized}: {out.bind(accept)}(r, {out.bind(function)}, 0, {code})")
        return out.assign(f"len({code})", types_of("number"))
    elif function.run is structural.lookup:
        source, key = (argument.code for argument in arguments)
        general = f"{out.bind(_checked_lookup)}({out.bind(function)}, {source}, {key})"
        return out.assign(f"{source}.get({key}) if type({source}) is dict and type({key}) is str else {general}")
    return None


def _checked_lookup(function: Function, collection: JSON, key: JSON) -> JSON:
    if collection is None and type(key) is str:
        return None
    return invoke(Context(), function, [collection, key])


def _argument(out: Emitter, node: Node, function: Function, position: int, argument: Value) -> str:
    """Generate the check of an argument, unless it is a constant that passes now. Returns the prepared argument."""
    declared = function.param(position)
    prepare, code = function.prepare.get(position), argument.code
    if declared in ("any", "expref"):
        pass
    elif argument.is_constant and _suits(function, position, argument.constant):
        if prepare:
            try:
                return out.bind(prepare(argument.constant))
            except (ValueError, EvaluationError) as error:
                raise node.children[position].error(f"{function.name}(): {error}", kind="invalid-value") from None
        if type(argument.constant) is list and len(argument.constant) > 8 * SHORT_LIST:
            out.line(f"r.spend({len(argument.constant)})")
    else:
        out.line(f"if {_unusual(declared, code)}: {out.bind(accept)}(r, {out.bind(function)}, {position}, {code})")
    return f"{out.bind(prepare)}({code})" if prepare else code


def _suits(function: Function, position: int, constant: JSON) -> bool:
    try:
        accept(Context(), function, position, constant)
    except EvaluationError:
        return False
    return True


def _unusual(declared: str, code: str) -> str:
    """A Python test of whether an argument needs `accept`. A short value of a declared type does not."""
    tests = []
    for option in declared.split("|"):
        if option in _PYTHON_TYPES:
            limit = SHORT_STRING if option == "string" else SHORT_LIST
            tests.append(f"(type({code}) is not {_PYTHON_TYPES[option]} or len({code}) > {limit})")
        elif option == "number":
            tests.append(f"type({code}) is not int and type({code}) is not float")
        elif option == "null":
            tests.append(f"{code} is not None")
    return " and ".join(tests) or "True"
