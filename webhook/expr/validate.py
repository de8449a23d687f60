"""Checks the names and arities of function calls at load, in every branch, taken or not."""

from typing import Final

from webhook.base.text import count, suggest
from webhook.expr.functions.function import Functions
from webhook.expr.tree import Node

_FROM_CEL: Final = {
    "has": "write field != `null`",
    "size": 'did you mean "length"?',
    "matches": 'did you mean "regex_match"?',
    "all": "use forEach, or !(list[?offends])",
    **dict.fromkeys(("any", "exists"), "a filter is true if any item passes it: list[?condition]"),
}


def validate(tree: Node, functions: Functions) -> None:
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
