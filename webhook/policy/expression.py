"""The expressions and message templates of a policy, which can point a caret at any of their nodes."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final, Self

from msgspec import Struct, field

from webhook.base.data import JSON
from webhook.base.errors import InputError, Problem
from webhook.base.text import shorten
from webhook.documents.place import Place
from webhook.engine.display import REDACTED, show
from webhook.expr.compile import validate
from webhook.expr.errors import ExpressionError
from webhook.expr.functions.library import FUNCTIONS as LIBRARY
from webhook.expr.functions.standard import STANDARD
from webhook.expr.functions.structural import STRUCTURAL
from webhook.expr.generator import Generator
from webhook.expr.tree import PROJECTIONS, Node, parse, unparse
from webhook.policy.signer_functions import NO_SIGNERS

FUNCTIONS: Final = {**STANDARD, **STRUCTURAL, **LIBRARY, **NO_SIGNERS.functions}

_KEYWORDS: Final = {"true": "true", "false": "false", "null": "null", "True": "true", "False": "false", "None": "null"}
_STEPS: Final = ("subexpression", "index_expression", "flatten", *PROJECTIONS)
_PLACEHOLDER: Final = re.compile(r"\{\{(.*?)\}\}(?!\})|\{\{", re.DOTALL)
#: The most characters, and the most items of a list, that one placeholder shows.
_MAX_CHARACTERS, _MAX_ITEMS = 512, 100
_LOOP: Final = re.compile(r"\s*([A-Za-z_][A-Za-z0-9_]*)\s+in\s+").match


class Expression(Struct, eq=False):
    text: str
    place: Place
    #: What messages call its owner, such as `rule "limits"`.
    owner: str
    #: Where `text` starts in the YAML string at `place`.
    start: int = 0
    tree: Node = field(default_factory=lambda: Node("identity"))

    @classmethod
    def parse(cls, text: str, place: Place, owner: str, start: int = 0) -> Self:
        expression = cls(text, place, owner, start)
        with expression.blamed():
            expression.tree = parse(text)
            validate(expression.tree, FUNCTIONS)
            expression._refuse_traps()
        return expression

    def problem(self, where: Node | ExpressionError, message: str, help: str = "") -> Problem:
        message = f"{self.owner}: {message}" if self.owner else message
        offset = self.start + where.offset
        return self.place.document.problem(self.place.path, message, help, offset=offset, width=where.width)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn an `ExpressionError` into an `InputError` with a caret in this expression."""
        try:
            yield
        except ExpressionError as error:
            raise InputError(self.problem(error, error.message, error.help)) from None

    @property
    def asks_signers(self) -> bool:
        calls = (node.value for node in self.tree.walk() if node.type == "function_expression")
        return not NO_SIGNERS.functions.keys().isdisjoint(calls)

    def is_bare(self, name: Node) -> bool:
        """Whether a field is written with no dot before it and no quotes around it."""
        return self.text[name.offset] != '"' and not self.text[: name.offset].rstrip().endswith(".")

    def _refuse_traps(self) -> None:
        """Refuse valid JMESPath that is null whatever the data, and so is never what was meant."""
        for node in self.tree.walk():
            if node.type == "field" and node.value in _KEYWORDS and self.is_bare(node):
                message = f"{node.value} without backticks is a field name"
                raise node.error(message, f"write `{_KEYWORDS[node.value]}`")
            if node.type in _STEPS and (meant := _without_not(node)):
                message = '"!" binds tighter than what follows, so this is always null'
                raise node.error(message, f"write !({unparse(meant)})")


def _without_not(node: Node) -> Node | None:
    """A path that starts with a negation, as it would be without that."""
    if node.type == "not_expression":
        return node.children[0]
    start = _without_not(node.children[0]) if node.type in _STEPS else None
    return start and Node(node.type, (start, *node.children[1:]))


def parse_loop(text: str, place: Place, owner: str) -> tuple[str, Expression]:
    head = _LOOP(text)
    if not head:
        help = "for example: container in containers"
        if "," in text.partition(" in ")[0]:
            help = "for a map: entry in items(map), with entry.key and entry.value"
        raise place.error(f"{owner}: forEach must be NAME in EXPRESSION", help)
    return head[1], Expression.parse(text[head.end() :], place, owner, head.end())


class Template(Struct, eq=False):
    """A rule's `message` or `fix`: plain text and `{{ placeholders }}`, in order."""

    parts: list[str | Expression]

    @classmethod
    def parse(cls, text: str, place: Place, owner: str) -> Self:
        parts: list[str | Expression] = []
        end = 0
        for match in _PLACEHOLDER.finditer(text):
            if match[1] is None:
                message = owner + ': "{{" is not closed'
                raise InputError(place.document.problem(place.path, message, offset=match.start(), width=2))
            parts += [text[end : match.start()], Expression.parse(match[1], place, owner, match.start(1))]
            end = match.end()
        return cls([part for part in [*parts, text[end:].rstrip()] if part])

    @property
    def placeholders(self) -> list[Expression]:
        return [part for part in self.parts if isinstance(part, Expression)]

    def fill(self, evaluate: Callable[[Node], JSON]) -> str:
        return "".join(part if isinstance(part, str) else _wording(part)(evaluate(part.tree)) for part in self.parts)

    def redacted(self) -> str:
        """The text with nothing of a request in it."""
        return self.fill(lambda _: REDACTED)

    def generate(self, generator: Generator) -> str:
        """Python code that gives what `fill` gives, without a call for each short string."""
        bind = generator.out.bind

        def text(placeholder: Expression) -> str:
            value = generator.value(placeholder.tree)
            if value.is_constant:
                return bind(_wording(placeholder)(value.constant))
            code = value.code
            is_short = f"type({code}) is str and 0 < len({code}) <= {_MAX_CHARACTERS}"
            return f"{code} if {is_short} else {bind(_wording(placeholder))}({code})"

        codes = [bind(part) if isinstance(part, str) else text(part) for part in self.parts]
        return "f'" + "".join(f"{{{code}}}" for code in codes) + "'"


def _wording(placeholder: Expression) -> Callable[[JSON], str]:
    """What turns a placeholder's value into text. One that ends in `.name` says so if there is none."""
    last = placeholder.tree
    while last.type == "subexpression":
        last = last.children[-1]
    return _as_name if (last.type, last.value) == ("field", "name") else _as_text


def _as_name(value: JSON) -> str:
    return "(no name)" if value in (None, "") else _as_text(value)


def _as_text(value: JSON) -> str:
    """A string as it is, a list of strings with commas between, and anything else as a finding shows a value."""
    if type(value) is list and value and all(type(item) is str for item in value[:_MAX_ITEMS]):
        shown = [item[: _MAX_CHARACTERS + 1] for item in value[:_MAX_ITEMS]]
        value = ", ".join([*shown, "..."] if len(value) > _MAX_ITEMS else shown)
    return shorten(value, _MAX_CHARACTERS) if type(value) is str else show(value)
