"""Mistakes in function calls, found at load and in every branch, taken or not."""

from webhook.expr.function import Functions
from webhook.expr.tree import Node
from webhook.text import count, suggest


def validate(tree: Node, functions: Functions) -> None:
    expected: set[Node] = set()
    for node in tree.walk():
        if node.type == "expref" and node not in expected:
            raise node.error('"&" belongs only in map(), sort_by(), min_by() and max_by()', kind="invalid-type")
        if node.type != "function_expression":
            continue
        function = functions.get(node.value)
        if function is None:
            raise node.error(f'unknown function "{node.value}"', suggest(node.value, functions), "unknown-function")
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
