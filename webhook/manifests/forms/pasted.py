"""Text pasted from a viewer, a chat or a terminal. What is not part of the file is blanked, so line numbers hold."""

import os
import re
import textwrap
from typing import Final

_CLEAN_START = re.compile(r"""\s*(?:apiVersion:|kind:|---|#|\{\s*")""").match
# The other patterns are compiled on first use, since few files need them and every run would pay at start-up.
_NUMBERED: Final = r"[ \t]*([0-9]{1,7})(?![0-9])(.*)"
_GUTTER: Final = r"\t|[ \t]*[|:.│] ?| ?"
_FENCE: Final = r"(?m)^(?:```|~~~)[\w-]*[ \t]*$"
#: A shell prompt, or a first line that has no key and is followed by a blank line or `---`.
_TITLE: Final = r"\s*(?:\S{0,80}[$>] kubectl [^\n]*(?=\n)|[\w/.~](?:(?!: )[^\n{])*(?<!:)(?=\n(?:[ \t]*\n|---)))"
#: Where a no-break space cannot be part of a value: in the margin, after a line number, or after the keys of an object.
_NO_BREAK_LAYOUT: Final = r"(?m)^ ?\xa0|^(?: *[0-9]+[\t |:.]+)?(?:apiVersion|kind|Name):\xa0"
_TITLE_LINES: Final = 10


def unwrap(text: str) -> str:
    """The text without any title, code fence, line numbers, colour codes or no-break spaces from a web page."""
    if "\x1b" in text:
        text = re.sub(r"\x1b\[[0-9;]*[mK]", "", text)
    if "\xa0" in text and re.search(_NO_BREAK_LAYOUT, text):
        text = text.replace("\xa0", " ")
    if _CLEAN_START(text) or not ("kind" in text or "Name:" in text):
        return text
    if re.match(_FENCE, text.lstrip()):
        text = re.sub(_FENCE, "", text)
    if (bare := _without_numbers(text)) is not None:
        return bare
    if title := re.match(_TITLE, text):
        return "\n" * title[0].count("\n") + text[title.end() :]
    return text


def _without_numbers(text: str) -> str | None:
    """The text without its column of line numbers, or None if its lines are not numbered in sequence."""
    numbered = re.compile(_NUMBERED).fullmatch
    head = text.split("\n", _TITLE_LINES)[:_TITLE_LINES]
    start = next((index for index, line in enumerate(head) if numbered(line)), None)
    # What stands above the numbers is dropped, so it must not be YAML itself.
    if start is None or any(re.search(r"""\b(?:apiVersion|kind)["']? ?:""", line) for line in head[:start]):
        return None
    rests = []
    previous = None
    for line in text.split("\n")[start:]:
        if not line.strip():
            rests.append("")
            continue
        match = numbered(line)
        if not match or (previous is not None and int(match[1]) != previous + 1):
            return None
        previous = int(match[1])
        rests.append(match[2])
    common = os.path.commonprefix([rest for rest in rests if rest.strip(" \t|:.│")])  # noqa: RUF071
    width = re.match(_GUTTER, common).end()  # type: ignore[union-attr]
    return "\n" * start + textwrap.dedent("\n".join(rest[width:] for rest in rests))
