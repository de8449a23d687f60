"""Compiles the `findings` of an exception's `match`."""

import json
import re
from typing import Final

from msgspec import UNSET

from webhook.base.data import Path
from webhook.base.memo import memoize
from webhook.documents.place import Place
from webhook.engine.offences import Excepted, field_of
from webhook.policy.model import ExceptedFinding

_KEY: Final = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"|[A-Za-z_][\w-]*'
_FIELD: Final = re.compile(rf"(?:{_KEY})(?:\.(?:{_KEY}))*")


def compile_findings(findings: list[ExceptedFinding], place: Place) -> tuple[Excepted, ...]:
    return tuple(_compile(each, place.at(index)) for index, each in enumerate(findings))


def _compile(finding: ExceptedFinding, place: Place) -> Excepted:
    if finding.unset and finding.value is not UNSET:
        raise place.at("unset").error('a field that is "unset" has no "value"', "remove one of the two", key=True)
    for key, given in (("item", finding.item), ("value", finding.value)):
        if given == {}:  # All that is left of `item: {name: }` once a patch has removed the blank.
            raise place.at(key).error(f'"{key}" names no field', f'name one, or remove "{key}"', key=True)
    if not (field := _parse_field(finding.field)):
        help = 'write spec.volumes.hostPath or metadata.labels."example.com/team"'
        if "[" in finding.field:
            help = 'leave out list positions, as in spec.volumes.hostPath, and say which item is meant in "item"'
        raise place.at("field").error(f'"{finding.field}" is not a field', help)
    return Excepted(field, finding.item or {}, None if finding.unset else finding.value)


@memoize
def _parse_field(text: str) -> Path:
    """Empty if the text is no field. Thousands of written exceptions name the same few."""
    if not _FIELD.fullmatch(text):
        return ()
    return field_of(tuple(json.loads(key) if key[0] == '"' else key for key in re.findall(_KEY, text)))
