"""Folds the findings that one line causes in several entry points, for the formats that people read."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Final

from msgspec import Struct, structs

from webhook.base.text import some_of
from webhook.reports.model import ObjectReport
from webhook.reports.record import Record

_MOST_NAMED: Final = 8


class Mistakes(Struct):
    """Findings in one written object, and all the deployed objects that have each of them."""

    #: The first of `reached`, with only those findings.
    shown: ObjectReport
    reached: list[ObjectReport]

    @property
    def entries(self) -> str:
        """The entry points, each with its own name for the object if that differs. Empty for a loose file."""
        names = [
            each.entry if each.resource == self.shown.resource else f"{each.entry} (as {each.resource.full_name})"
            for each in self.reached
            if each.entry
        ]
        return some_of(list(dict.fromkeys(names)), _MOST_NAMED)


def fold(objects: Sequence[ObjectReport]) -> Iterator[Mistakes]:
    """The objects that have findings, in order, without the findings that an earlier one shows for them."""
    keyed = [(checked, list(_keys(checked)) if checked.entry else []) for checked in objects if checked.records]
    # By key, and by the number of each object that has the mistake, its record of it.
    reached: dict[Hashable, dict[int, Record]] = {}
    for number, (checked, keys) in enumerate(keyed):
        for record, key in zip(checked.records, keys, strict=False):
            reached.setdefault(key, {})[number] = record
    for number, (checked, keys) in enumerate(keyed):
        if not keys:
            yield Mistakes(checked, [checked])
            continue
        by_reach: dict[tuple[int, ...], list[Record]] = {}
        for key in keys:
            if next(iter(reached[key])) == number:
                by_reach.setdefault(tuple(reached[key]), []).append(_for_all(*reached[key].values()))
        for numbers, records in by_reach.items():
            yield Mistakes(structs.replace(checked, records=records), [keyed[each][0] for each in numbers])


def _for_all(first: Record, *others: Record) -> Record:
    """The first record of a mistake, with what the others say differently, as they may under other params."""
    shown = first.finding
    entries: dict[str, list[str]] = {}
    for record in others:
        finding = record.finding
        parts = [finding.message] if finding.message != shown.message else []
        parts += [f"fix: {finding.fix}"] if finding.fix and finding.fix != shown.fix else []
        if parts:
            entries.setdefault("; ".join(parts), []).append(record.entry)
    asides = (f" (in {some_of(names, _MOST_NAMED)}: {text})" for text, names in entries.items())
    return structs.replace(first, finding=structs.replace(shown, message=shown.message + "".join(asides)))


def _keys(checked: ObjectReport) -> Iterator[Hashable]:
    """What each finding has in common with the same mistake elsewhere. An overlay may change names and indexes."""
    written = (checked.resource.kind, checked.file, checked.line or checked.resource.name)
    seen: Counter[Hashable] = Counter()
    for record in checked.records:
        finding = record.finding
        place = (record.file, record.line, record.values, record.stable_field or finding.field)
        key = (written, place, finding.rule_id, finding.result, finding.action, finding.found, finding.existing)
        seen[key] += 1
        yield key, seen[key], finding.exception
