"""The syntax tree of an expression: the `jmespath` package's, with the position of each name and literal."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import Any, Final

from jmespath import exceptions, parser
from msgspec import Struct

from webhook.base.data import format_path
from webhook.expr.errors import ExpressionError

MAX_LENGTH: Final = 65_536
MAX_DEPTH: Final = 200
OPERATORS: Final = {"eq": "==", "ne": "!=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
#: In a projection, the first child is the source, and the others see each of its items.
PROJECTIONS: Final = ("projection", "value_projection", "filter_projection")
#: In a chain, each child sees the result of the one before.
CHAINS: Final = ("subexpression", "index_expression", "pipe")
#: Evaluated by applying their children, if any, in turn.
IN_TURN: Final = frozenset({*CHAINS, "identity", "current", "key_val_pair"})
_NAMED_TOKENS: Final = ("unquoted_identifier", "quoted_identifier", "literal")


class Node(Struct, eq=False):
    """`type`, `children` and `value` are as in `jmespath.ast`, but the bounds of a slice are its `value`.

    Every node but an `expref` can be evaluated on its own. A `key_val_pair` gives the value of its child.
    """

    type: str
    children: tuple[Node, ...] = ()
    value: Any = None
    #: Where its own token stands in the text, or else its first child's.
    offset: int = 0
    width: int = 1

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    def field_names(self) -> set[str]:
        """Every name and key that the expression mentions."""
        return {node.value for node in self.walk() if node.type == "field"}

    def can_raise(self) -> bool:
        """Whether some data could make the expression raise."""
        return any(node.type in ("function_expression", "slice") for node in self.walk())

    def error(self, message: str, help: str = "", kind: str = "syntax") -> ExpressionError:
        return ExpressionError(message, self.offset, self.width, help, kind)


def call(name: str, *arguments: Node) -> Node:
    return Node("function_expression", arguments, name)


def conjuncts(node: Node) -> list[Node]:
    """The operands of the `&&`s at the top of an expression."""
    return [part for child in node.children for part in conjuncts(child)] if node.type == "and_expression" else [node]


class _Parser(parser.Parser):
    def _token_led_lbracket(self, left: dict[str, Any]) -> Any:
        # The library folds a slice into the index before it, and so forgets that `a[0][1:].b` is a projection.
        if left["type"] == "index_expression":
            left = {"type": "subexpression", "children": [left]}
        return super()._token_led_lbracket(left)  # type: ignore[misc]


def parse(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"the expression is longer than {MAX_LENGTH:,} characters")
    if not text.strip():
        raise ExpressionError("the expression is empty")
    try:
        # The public `parse` keeps no tokens, and shares a cache of trees with the parser that this one corrects.
        reader: Any = _Parser()
        ast = reader._do_parse(text).parsed
        named = [token for token in reader._tokens if token["type"] in _NAMED_TOKENS]
        return _convert(ast, iter(named), text, 0)
    except exceptions.LexerError as error:
        raise _syntax_error(str(error.message), error.lexer_position, text) from None
    except exceptions.ParseError as error:
        if isinstance(error, exceptions.IncompleteExpressionError) or error.token_type == "EOF":
            raise ExpressionError("the expression ends too early", len(text.rstrip()) - 1) from None
        raise _syntax_error(f'unexpected "{error.token_value}"', error.lex_position, text) from None
    except RecursionError:
        raise _too_deep() from None
    except ValueError:
        raise ExpressionError("a number in the expression is too long") from None


def _too_deep() -> ExpressionError:
    return ExpressionError(f"the expression nests more than {MAX_DEPTH} levels deep", help="split it into variables")


# Habits from other languages. `¦` marks where the parser stopped.
_HABITS: Final = {
    r"\w¦[-/]": 'put a key with "-", "/" or "." in double quotes: labels."app.kubernetes.io/name"',
    r"\[\s*¦?'[^']*¦?'?¦?\]": 'a key goes after a dot, in double quotes if need be: labels."app"',
    r"¦-?\d": "put a number in backticks: `1`",
    r"¦\$": "a name needs no prefix; inside a filter, root() leads back to the names",
    r"¦=~": "match with regex_match('pattern', text)",
    r"¦=": 'compare with "==" or "!="',
    r"¦[-+*/]": "arithmetic is written with add(), subtract(), multiply() and divide()",
    r"¦(and|or|in) ": 'write "&&", "||" and contains(list, item)',
    r"\bnot ¦": "write !(...)",
    r"\{¦?\{": "{{ }} belongs only in a message or a fix",
    r"^\s*¦\.": "start from a name, such as object.spec",
    "¦[\u2018\u2019\u201c\u201d]": "use straight quotes",
}


def _syntax_error(message: str, offset: int, text: str) -> ExpressionError:
    marked = f"{text[:offset]}¦{text[offset:]}"
    help = next((help for habit, help in _HABITS.items() if re.search(habit, marked)), "")
    return ExpressionError(f"invalid expression: {message[:1].lower()}{message[1:]}", offset, help=help)


def _convert(ast: dict[str, Any], tokens: Iterator[dict[str, Any]], text: str, depth: int) -> Node:
    """Make nodes of the library's tree. A walk meets names and literals in the order of `tokens`, which places them."""
    if depth > MAX_DEPTH:
        raise _too_deep()
    kind, children = ast["type"], ast["children"]
    if kind == "slice":
        return Node(kind, value=tuple(children))
    node = Node(kind, value=ast.get("value"))
    named = kind in ("field", "literal", "function_expression", "key_val_pair")
    if named:
        node.offset = next(tokens)["start"]
        opening = text[node.offset]
        closing = text.find(opening, node.offset + 1) + 1 - node.offset
        node.width = closing if opening in "'\"`" else len(node.value)
        if opening == "`":
            _require_json(node, text[node.offset + 1 :].lstrip())
    if kind == "filter_projection":
        source, condition, body = (_convert(children[i], tokens, text, depth + 1) for i in (0, 2, 1))
        node.children = (source, body, condition)
    else:
        node.children = tuple([_convert(child, tokens, text, depth + 1) for child in children])
    if kind == "subexpression" and len(children) == 1:
        return node.children[0]
    if node.children and not named:
        node.offset, node.width = node.children[0].offset, node.children[0].width
    return node


def _require_json(literal: Node, text: str) -> None:
    # The library reads `True` as the string "True".
    value = literal.value
    if (type(value) is str and not text.startswith('"')) or (type(value) is float and not math.isfinite(value)):
        help = "write `true`, `false`, `null` or a number; a string goes in single quotes"
        raise literal.error("the text between backticks is not JSON", help)


def unparse(node: Node) -> str:
    kind, parts = node.type, [_operand(child, node) for child in node.children]
    if kind == "field":
        return format_path((node.value,))
    if kind == "literal":
        plain = type(node.value) is str and not {"'", "\\"} & set(node.value)
        encoded = json.dumps(node.value, ensure_ascii=False).replace("`", "\\`")
        return f"'{node.value}'" if plain else f"`{encoded}`"
    if kind in ("subexpression", "index_expression"):
        return (".".join(parts) if kind == "subexpression" else "".join(parts)).removeprefix(".")
    if kind in PROJECTIONS:
        source, body = node.children[:2]
        if kind == "value_projection":
            marker = ".*" if parts[0] else "*"
        elif kind == "filter_projection":
            marker = f"[?{unparse(node.children[2])}]"
        else:
            sliced = source.type == "index_expression" and source.children[-1].type == "slice"
            marker = "" if sliced or source.type == "flatten" else "[*]"
        dotted = parts[1] and (not parts[1].startswith("[") or body.type == "multi_select_list")
        return parts[0] + marker + ("." if dotted else "") + parts[1]
    if kind == "slice":
        return "[" + ":".join("" if bound is None else str(bound) for bound in node.value).removesuffix(":") + "]"
    joined = ", ".join(parts)
    infix = {"pipe": "|", "or_expression": "||", "and_expression": "&&", "comparator": OPERATORS.get(str(node.value))}
    if kind in infix:
        return f" {infix[kind]} ".join(parts)
    return {
        "identity": "",
        "current": "@",
        "index": f"[{node.value}]",
        "flatten": f"{joined}[]",
        "not_expression": f"!{joined}",
        "expref": f"&{joined}",
        "function_expression": f"{node.value}({joined})",
        "multi_select_list": f"[{joined}]",
        "multi_select_dict": f"{{{joined}}}",
        "key_val_pair": f"{format_path((str(node.value),))}: {joined}",
    }[kind]


_BINDING: Final = {"pipe": 1, "or_expression": 2, "and_expression": 3, "comparator": 4}
_BRACKETED: Final = ("function_expression", "multi_select_list", "multi_select_dict", "key_val_pair", "expref")


def _operand(child: Node, parent: Node) -> str:
    """A child as text, in parentheses if it binds more loosely than its parent."""
    loose = _BINDING.get(child.type, 9) < _BINDING.get(parent.type, 9) and parent.type not in _BRACKETED
    negated = parent.type == "not_expression" and child.type not in ("field", "function_expression", "literal")
    return f"({unparse(child)})" if loose or negated else unparse(child)
