"""The names of lint's checks, and the annotation that turns them off. A note is a `Problem` that names its check."""

from typing import Final, Literal, TypeAlias, get_args

from msgspec import structs

from webhook.base.data import dig
from webhook.base.errors import Problem
from webhook.base.text import suggest
from webhook.documents import Document

#: Policies name these in their annotation, so a name must never change.
CheckName: TypeAlias = Literal[
    "unknown-field",
    "wrong-step",
    "always-null",
    "pod-only-field",
    "quoted-string",
    "boolean-fallback",
    "never-equal",
    "never-ordered",
    "int-or-string",
    "absent-when-zero",
    "selector-as-labels",
    "ignored-namespace",
    "always-true",
    "any-item",
    "argument-type",
    "argument-order",
    "may-be-null",
    "not-a-list",
    "remedy-value",
    "unknown-kind",
    "never-matches",
    "unused",
    "unknown-name",
    "expired",
    "not-included",
    "unsupported",
    "unchecked",
]
Level: TypeAlias = Literal["error", "warning"]

_IGNORE: Final = ("metadata", "annotations", "admit.dev/lint-ignore")


def noted(problem: Problem, check: CheckName, level: Level = "error", subject: str = "") -> Problem:
    """The problem as a note of `check`. `subject` is the field, kind or name by which it can be ignored alone."""
    return structs.replace(problem, level=level, check=check, subject=subject)


def how_to_ignore(note: Problem) -> str:
    """Advice that names the narrowest entry of the annotation that drops a note."""
    is_one_word = note.subject.replace(",", " ").split() == [note.subject]
    entry = f"{note.check}={note.subject}" if is_one_word else note.check
    return f"give the policy the annotation {_IGNORE[-1]}: {entry}"


def without_ignored(notes: list[Problem], document: Document) -> list[Problem]:
    """Drops the notes that the document's annotation lists, as `CHECK` or `CHECK=SUBJECT` with commas between."""
    entries = str(dig(document.value, _IGNORE) or "").replace(",", " ").split()
    kept = [note for note in notes if note.check not in entries and f"{note.check}={note.subject}" not in entries]
    for name in dict.fromkeys(entry.partition("=")[0] for entry in entries):
        if name not in get_args(CheckName):
            problem = document.problem(_IGNORE, f'no check is named "{name}"', suggest(name, get_args(CheckName)))
            kept.append(noted(problem, "unknown-name", "warning", name))
    return kept
