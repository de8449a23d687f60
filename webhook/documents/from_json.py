"""Reads JSON text. msgspec gives no positions, so they are found afterwards, a level at a time."""

import json
import re
from collections.abc import Iterator
from functools import cache, partial

import msgspec

from webhook.base.data import JSON
from webhook.documents import limits
from webhook.documents.scalars import as_value
from webhook.documents.source import SourceText, Span, Spans

_decode = msgspec.json.Decoder(float_hook=lambda text: as_value(float(text))).decode
_scan = json.JSONDecoder().raw_decode
_GAP = re.compile(r"[ \t\n]*")
_PUNCTUATION = re.compile(r"[ \t\n,:]*")


def parse_json(source: SourceText, strict: bool) -> list[tuple[JSON, Span]]:
    """Each of the JSON values that follow one another in the text, with its span. Raises `JSONDecodeError`."""
    text = source.text
    start = _skip(_GAP, text, 0)
    try:
        try:
            spans = [(_decode(text), start, len(text))]
        except msgspec.DecodeError:
            spans = []
            while start < len(text):
                end = _scan(text, start)[1]
                spans.append((_decode(text[start:end]), start, end))
                start = _skip(_GAP, text, end)
    except RecursionError:
        raise source.too_deep(start) from None
    except json.JSONDecodeError:
        raise
    except (ValueError, msgspec.DecodeError) as error:
        raise json.JSONDecodeError(str(error), text, start) from None
    found = []
    for value, start, end in spans:
        if limits.depth_of(value) > limits.MAX_DEPTH:
            raise source.too_deep(start)
        found.append((value, _span(source, start, start, end, strict)))
    return found


def _skip(gap: re.Pattern[str], text: str, index: int) -> int:
    return gap.match(text, index).end()  # type: ignore[union-attr]


def _span(source: SourceText, key: int, start: int, end: int, strict: bool) -> Span:
    if source.text[start] not in "{[":
        return key, start, end, None
    members = partial(_members, source, start, strict)
    return key, start, start + 1, members() if strict else cache(members)


def _members(source: SourceText, opening: int, strict: bool) -> Spans:
    spans: Spans = {}
    for key, at, start, end in scan_members(source.text, opening):
        if strict and key in spans:
            raise source.duplicate(str(key), at + 1, spans[key][0])
        spans[key] = _span(source, at, start, end, strict)
    return spans


def scan_members(text: str, opening: int) -> Iterator[tuple[str | int, int, int, int]]:
    """For the map or list that opens at an index: each key, where it starts, and where its value starts and ends."""
    at, index = _skip(_GAP, text, opening + 1), 0
    while text[at] not in "]}":
        key, start = index, at
        if text[opening] == "{":
            key, after = _scan(text, at)
            start = _skip(_PUNCTUATION, text, after)
        end = _scan(text, start)[1]
        yield key, at, start, end
        at, index = _skip(_PUNCTUATION, text, end), index + 1
