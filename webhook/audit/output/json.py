"""An audit as JSON, written a part at a time: the whole text can be far larger than the audit."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Final

from webhook.audit.model import STANDINGS, Audit
from webhook.base.data import JSON, Object
from webhook.reports.json import render_json, to_json
from webhook.reports.model import Report

_BATCH: Final = 500


def stream_list(document: str, key: str, items: Iterable[JSON]) -> Iterator[str]:
    """`document`, which `to_json` made with an empty list at the top-level `key`, with `items` in that list."""
    head, opening, tail = document.partition(f'\n  "{key}": [')
    yield head + opening
    items, separator = iter(items), ""
    while batch := list(islice(items, _BATCH)):
        yield separator + to_json([batch]).removeprefix("[\n  [").removesuffix("\n  ]\n]\n")
        separator = ","
    yield ("\n  " if separator else "") + tail


def render_audit_json(audit: Audit) -> Iterator[str]:
    standings = audit.standings()
    extra: Object = {
        "summary": audit.summary(),
        "complete": not (audit.gaps or audit.problems),
        "notAudited": audit.gaps,
        "leftOut": audit.left_out,
        "objects": audit.objects,
        "workloads": {"checked": audit.checked, **{each: standings[each] for each in STANDINGS}},
        "idlePolicies": audit.idle_policies(),
        "exceptions": audit.exceptions,
    }
    if audit.impact:
        extra["impact"] = audit.impact
    return stream_list(render_json(Report(problems=audit.problems), **extra), "results", audit.records())
