"""Colour, tables and a progress line, for every command that writes to a terminal."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Final, Self, TypeAlias

import click

from webhook.base.text import printable

#: Takes a text and a style, and returns the text safe to print. A style is words: a colour, `bold`, `dim`.
Paint: TypeAlias = Callable[[str, str], str]
TableRow: TypeAlias = Sequence[str | int]

_MAX_COLUMN_WIDTH: Final = 72
_PATIENCE_SECONDS: Final = 0.5
_REDRAW_SECONDS: Final = 0.1
_CLEAR_LINE: Final = "\r\x1b[K"


def wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def painter(colour: bool) -> Paint:
    """The `Paint` that applies styles or, without `colour`, the one that ignores them."""
    if colour:
        return lambda text, style: f"{_escape_code(style)}{printable(text)}\x1b[0m"
    return lambda text, style: printable(text)


@cache
def _escape_code(style: str) -> str:
    words = style.split()
    colour = next((word for word in words if word not in ("bold", "dim")), None)
    # For False, click would write the code that ends both bold and dim.
    return click.style("", colour, bold="bold" in words or None, dim="dim" in words or None, reset=False)


def table(header: Sequence[str], rows: Sequence[TableRow], paint: Paint, styles: Mapping[str, str]) -> Iterator[str]:
    """The lines of a table. Numbers are aligned right. `styles` has, by title, the style of cells that are not zero."""
    texts = [[f"{cell:,}" if type(cell) is int else printable(str(cell)) for cell in row] for row in rows]
    widths = [min(_MAX_COLUMN_WIDTH, max(map(len, column))) for column in zip(header, *texts, strict=True)]
    aligners = [str.rjust if type(cell) is int else str.ljust for cell in rows[0]]

    def aligned(cells: list[str]) -> list[str]:
        return [align(cell, width) for align, cell, width in zip(aligners, cells, widths, strict=True)]

    yield paint("  ".join(aligned([title.upper() for title in header])).rstrip(), "bold")
    for row, row_texts in zip(rows, texts, strict=True):
        cells = zip(header, row, aligned(row_texts), strict=True)
        painted = [paint(text, styles[title]) if cell and title in styles else text for title, cell, text in cells]
        yield "  ".join(painted).rstrip()


class Progress:
    """One line on standard error, if that is a terminal. It appears once a run has proved long, and goes at its end."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _PATIENCE_SECONDS if sys.stderr.isatty() else math.inf
        self._shown = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._shown:
            click.echo(_CLEAR_LINE, err=True, nl=False)

    def show(self, text: str) -> None:
        if time.monotonic() >= self._due:
            self._due, self._shown = time.monotonic() + _REDRAW_SECONDS, True
            click.echo(_CLEAR_LINE + printable(text), err=True, nl=False)
