"""A rule's `message` or `fix`: text with `{{ expressions }}` in it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Final

from msgspec import Struct

from webhook.base.data import JSON
from webhook.base.errors import InputError
from webhook.base.text import shorten
from webhook.documents.place import Place
from webhook.engine.finding import REDACTED, show
from webhook.expr.generator import Generator
from webhook.expr.tree import Node
from webhook.policy.expression import Expression

_PLACEHOLDER: Final = re.compile(r"\{\{(.*?)\}\}(?!\})|\{\{", re.DOTALL)
#: The most characters, and the most items of a list, that one placeholder shows.
_MAX_CHARACTERS: Final = 512
_MAX_ITEMS: Final = 100


class Template(Struct, eq=False):
    """Plain text and placeholders, in order."""

    parts: list[str | Expression]

    @classmethod
    def parse(cls, text: str, place: Place, owner: str) -> Template:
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
        return "".join(part if isinstance(part, str) else _as_text(evaluate(part.tree)) for part in self.parts)

    def redacted(self) -> str:
        """The text with nothing of a request in it."""
        return self.fill(lambda _: REDACTED)

    def generate(self, generator: Generator) -> str:
        """Python code that gives what `fill` gives, without a call for each short string."""
        bind = generator.out.bind

        def text(placeholder: Expression) -> str:
            code = generator.value(placeholder.tree).code
            return f"{code} if type({code}) is str and len({code}) <= {_MAX_CHARACTERS} else {bind(_as_text)}({code})"

        codes = [bind(part) if isinstance(part, str) else text(part) for part in self.parts]
        return "f'" + "".join(f"{{{code}}}" for code in codes) + "'"


def _as_text(value: JSON) -> str:
    """A string as it is, a list of strings with commas between, and anything else as a finding shows a value."""
    if type(value) is list and value and all(type(item) is str for item in value[:_MAX_ITEMS]):
        shown = [item[: _MAX_CHARACTERS + 1] for item in value[:_MAX_ITEMS]]
        value = ", ".join([*shown, "..."] if len(value) > _MAX_ITEMS else shown)
    return shorten(value, _MAX_CHARACTERS) if type(value) is str else show(value)
