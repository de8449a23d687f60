"""What lint has to say, each remark under the name of the check that made it."""

from typing import Final, Literal, TypeAlias, get_args

from msgspec import structs

from webhook.base.data import dig
from webhook.base.errors import Problem
from webhook.base.text import suggest
from webhook.documents import Document

#: Policies name these in their annotation, so a name must never change.
Check: TypeAlias = Literal[
    "unknown-field",
    "wrong-step",
    "always-null",
    "pod-only-field",
    "quoted-string",
    "boolean-fallback",
    "never-equal",
    "never-ordered",
    "always-true",
    "any-item",
    "argument-type",
    "argument-order",
    "may-be-null",
    "not-a-list",
    "unknown-kind",
    "never-matches",
    "unused",
    "unknown-name",
    "expired",
    "unsupported",
]
Level: TypeAlias = Literal["error", "warning"]

_IGNORE: Final = ("metadata", "annotations", "admit.dev/lint-ignore")


class Note(Problem, frozen=True):
    check: str = ""
    #: The field, kind or name that it is about, by which it can be ignored alone.
    subject: str = ""

    @classmethod
    def of(cls, problem: Problem, check: Check, level: Level = "error", subject: str = "") -> "Note":
        return structs.replace(cls(**structs.asdict(problem)), level=level, check=check, subject=subject)

    def __str__(self) -> str:
        return Problem.__str__(structs.replace(self, message=f"{self.message} [{self.check}]"))


def without_ignored(notes: list[Note], document: Document) -> list[Note]:
    """Applies a document's annotation: `CHECK` or `CHECK=SUBJECT`, with commas between."""
    entries = str(dig(document.value, _IGNORE) or "").replace(",", " ").split()
    kept = [note for note in notes if note.check not in entries and f"{note.check}={note.subject}" not in entries]
    for name in dict.fromkeys(entry.partition("=")[0] for entry in entries):
        if name not in get_args(Check):
            problem = document.problem(_IGNORE, f'no check is named "{name}"', suggest(name, get_args(Check)))
            kept.append(Note.of(problem, "unknown-name", "warning", name))
    return kept
