"""Text for messages: escaping, shortening, plurals and spelling suggestions."""

import re
from collections.abc import Iterable, Sequence
from typing import Final

#: Finds the keys below which people keep secrets, such as `adminPassword`.
SENSITIVE_KEY: Final = re.compile(r"(?i)passw|secret|token|credential|key$").search


def printable(text: str) -> str:
    """Escape what would act on a terminal or make the API server drop a warning: `\\n`, `\\x1b`, `\\u202e`."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def closest(word: str, options: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The option that `word` is likely a misspelling of."""
    import difflib  # Needed only after a mistake, so start-up does not pay for it.

    folded = {option.lower(): option for option in options}
    matches = difflib.get_close_matches(word.lower(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggest(word: str, options: Iterable[str]) -> str:
    """Help for an unknown name: the closest option, or all of them if they are few."""
    names = sorted(options)
    if match := closest(word, names):
        return f'did you mean "{match}"?'
    return f"expected one of: {', '.join(names)}" if 0 < len(names) <= 16 else ""


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some_of(names: Sequence[str], limit: int) -> str:
    """The first names, and how many more there are."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def as_text(scalar: object) -> str:
    """A scalar as YAML and Go print it. Null is empty."""
    return "" if scalar is None else str(scalar).lower() if type(scalar) is bool else str(scalar)
