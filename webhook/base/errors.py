"""Mistakes in what users give Admit: the place, the fault and the fix. Commands print them and exit with 2."""

from collections.abc import Iterable

from msgspec import Struct, structs

from webhook.base.data import Object
from webhook.base.text import printable


class Problem(Struct, frozen=True):
    """One mistake in an input. As text it has the place, the line with a caret, and any help."""

    message: str
    help: str = ""
    file: str = ""
    #: Counted from 1; 0 when not known.
    line: int = 0
    column: int = 0
    width: int = 1
    #: The text of the line. Left empty where it could hold a secret.
    source: str = ""
    level: str = "error"
    #: The check of `admit lint` that found it, and the field, kind or name by which it can be ignored alone.
    check: str = ""
    subject: str = ""

    def __str__(self) -> str:
        return self.text(f"{self.level}:")

    def unquoted(self) -> "Problem":
        """The problem without the text of its line, which may hold a secret."""
        return structs.replace(self, source="")

    def text(self, label: str) -> str:
        """The problem with `label`, which may be coloured, for its level."""
        place = "".join(f"{part}:" for part in (self.file, self.line, self.line and self.column) if part)
        check = f" [{self.check}]" if self.check else ""
        head = f"{printable(place)} {label} {printable(self.message + check)}".lstrip()
        lines = []
        if self.source and self.column:
            source = self.source.replace("\t", " ")
            indent = len(printable(source[: self.column - 1]))
            width = max(1, min(self.width, len(source) - self.column + 1))
            lines += [f"{self.line:>5} | {source}", f"      | {' ' * indent}{'^' * width}"]
        if self.help:
            lines.append(f"      = help: {self.help}")
        return "\n".join([head, *map(printable, lines)])


class InputError(Exception):
    """Unusable input, policy or usage."""

    def __init__(self, *problems: Problem | str) -> None:
        super().__init__(*problems)
        self.problems = [Problem(problem) if isinstance(problem, str) else problem for problem in problems]

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def raise_all(problems: Iterable[Problem]) -> None:
    if distinct := list(dict.fromkeys(problems)):
        raise InputError(*distinct)


class ClusterError(Exception):
    """A failed call to the API server."""

    def __init__(self, message: str, status: int = 0, body: Object | None = None, retry_after: int = 0) -> None:
        super().__init__(message)
        #: The HTTP status, or 0 if no usable answer came.
        self.status = status
        #: The server's Status object, if it sent one.
        self.body = body or {}
        #: With status 429, for how many seconds the server asked to be left alone.
        self.retry_after = retry_after
