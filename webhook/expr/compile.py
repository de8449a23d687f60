"""Validates one expression, and compiles it to a Python function of the value that it is applied to."""

from collections.abc import Callable
from typing import Final, TypeAlias

from webhook.base.data import JSON
from webhook.base.text import count, suggest
from webhook.expr.budget import Context
from webhook.expr.emitter import Emitter, Value
from webhook.expr.functions.function import Functions
from webhook.expr.generator import Generator
from webhook.expr.tree import Node

Compiled: TypeAlias = Callable[[Context, JSON], JSON]
_FROM_CEL: Final = {
    "has": "write field != `null`",
    "size": 'did you mean "length"?',
    "matches": 'did you mean "regex_match"?',
    "all": "use forEach, or !(list[?offends])",
    **dict.fromkeys(("any", "exists"), "a filter is true if any item passes it: list[?condition]"),
}


def compile_tree(tree: Node, functions: Functions) -> Compiled:
    """Compile a tree, or raise `ExpressionError`. Every loop costs budget, as the caller may be in one of its own."""
    validate(tree, functions)
    out = Emitter("r", "document")
    out.line(f"return {Generator(out, functions, Value('document'), loops=1).value(tree).code}")
    return out.build()


def validate(tree: Node, functions: Functions) -> None:
    """Check the name and arity of every call, in every branch, taken or not."""
    expected: set[Node] = set()
    for node in tree.walk():
        if node.type == "expref" and node not in expected:
            raise node.error('"&" belongs only in map(), sort_by(), min_by() and max_by()', kind="invalid-type")
        if node.type != "function_expression":
            continue
        function = functions.get(node.value)
        if function is None:
            help = _FROM_CEL.get(node.value) or suggest(node.value, functions)
            raise node.error(f'unknown function "{node.value}"', help, "unknown-function")
        wanted, given = len(function.params), len(node.children)
        if given < wanted or (given > wanted and not function.variadic):
            least = "at least " if function.variadic else ""
            usage = f"{function.name}({', '.join(function.params)}{', ...' if function.variadic else ''})"
            message = f"{function.name}() takes {least}{count(wanted, 'argument')}, not {given}"
            raise node.error(message, usage, "invalid-arity")
        for position, (declared, argument) in enumerate(zip(function.params, node.children, strict=False), 1):
            if declared == "expref":
                if argument.type != "expref":
                    message = f'argument {position} of {function.name}() must start with "&"'
                    raise argument.error(message, kind="invalid-type")
                expected.add(argument)
