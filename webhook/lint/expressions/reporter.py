"""What the checks of one expression share: its types, and the way to report a mistake in it."""

from collections.abc import Iterable
from typing import Final

from msgspec import Struct

from webhook.base.errors import Problem
from webhook.base.text import shorten
from webhook.expr.tree import CHAINS, Node, unparse
from webhook.lint.notes import CheckName, Level, noted
from webhook.lint.spelling import as_misspelling
from webhook.lint.types.infer import Inference
from webhook.policy.expression import Expression

#: The most errors for one policy, and the most notes or doubts. Suggestions are slow to find, and nobody reads more.
_MAX_ERRORS: Final = 100
_MAX_NOTES: Final = 1000


class Doubt(Struct):
    """A note that stands only if nothing else in the rule tests one of `keys`, as a guard would."""

    note: Problem
    keys: tuple[str, ...]
    #: The part in doubt, which cannot be its own guard.
    node: Node


class TooManyNotes(Exception):
    """Ends the checks of a policy that has more notes than anybody reads."""


class LintReporter:
    def __init__(self, expression: Expression, inference: Inference, notes: list[Problem]) -> None:
        self.expression, self.inference, self.notes = expression, inference, notes
        self.values = inference.values
        self.doubts: list[Doubt] = []

    def report(
        self,
        node: Node,
        check: CheckName,
        message: str,
        help: str = "",
        *,
        level: Level = "error",
        unless_tested: Iterable[str] = (),
        misspelt: bool = False,
    ) -> None:
        spot = last_name(node)
        problem = self.expression.problem(spot, message, help)
        subject = spot.value if spot.type == "field" else ""
        note = noted(as_misspelling(problem) if misspelt else problem, check, level, subject)
        if keys := tuple(unless_tested):
            self.doubts.append(Doubt(note, keys, node))
        else:
            self.notes.append(note)
        errors = sum(each.level == "error" for each in self.notes)
        if errors >= _MAX_ERRORS or max(len(self.notes), len(self.doubts)) >= _MAX_NOTES:
            raise TooManyNotes

    def is_quoted(self, node: Node) -> bool:
        return node.type == "field" and self.expression.text[node.offset] == '"'


def last_name(node: Node) -> Node:
    """The last step of a path, which is what a caret should point at. Anything else stands for itself."""
    while node.type in CHAINS and node.type != "index_expression":
        if node.children[-1].type not in (*CHAINS, "field", "function_expression"):
            break
        node = node.children[-1]
    return node


def text(node: Node) -> str:
    return shorten(unparse(node), 80)
