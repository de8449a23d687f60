"""The update rule: a violation that an object already had does not block other changes to it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from hashlib import blake2b
from typing import Final

from msgspec import json

from webhook.data import JSON, dig
from webhook.engine.finding import Finding
from webhook.engine.request import Request
from webhook.engine.rule import Rule

_BOOKKEEPING: Final = frozenset({"finalizers", "managedFields", "resourceVersion", "generation"})
_encode = json.Encoder(order="sorted", enc_hook=id).encode


def fingerprint(request: Request, value: JSON) -> bytes:
    """Equal for equal values. A hole is equal only to itself."""
    text = _encode(_keyed_by_text(value) if request.partial else value)
    request.spend(len(text) // 256)
    return text if len(text) < 256 else blake2b(text).digest()


def _keyed_by_text(value: JSON) -> JSON:
    """The encoder takes no `Wildcard` as a key."""
    if type(value) is dict:
        return {"".join(key): _keyed_by_text(child) for key, child in value.items()}
    return list(map(_keyed_by_text, value)) if type(value) in (list, tuple) else value


def excuse_existing(
    request: Request, now: dict[Rule, Sequence[Finding]], before: dict[Rule, Sequence[Finding]]
) -> None:
    """Soften each denial in `now` that has its own counterpart among the findings of the old object."""
    if not any(finding.denies for findings in before.values() for finding in findings):
        return
    new, old = request.whole_objects()
    releasing = _only_drops_finalizers(new, old)
    new_pods = bool(request.pod_path) and dig(new, request.pod_path or ()) != dig(old, request.pod_path or ())
    for rule, old_findings in before.items():
        if new_pods and rule.about_pods:
            continue
        # Nothing else changed, and a denial would leave the object stuck, so any like result is the same violation.
        by_result = releasing and not any(path[1:3] == ("metadata", "finalizers") for path in rule.reads)
        # Counted, so that one old violation excuses one, and not a second of the same sort.
        unused = Counter(key for keys in _faults(old_findings, old, by_result) for key in keys)
        for finding, keys in zip(now[rule], _faults(now[rule], new, by_result), strict=True):
            if keys and all(unused[key] > 0 for key in keys):
                unused.subtract(keys)
                finding.existing = True
                if rule.on_existing == "skip":
                    finding.result = "skip"
                    finding.message = "skipping the rule evaluation as pre-existing violations are allowed"
                else:
                    finding.action = "Warn"


def _faults(findings: Sequence[Finding], whole: JSON, by_result: bool) -> Iterator[list[object]]:
    """For each finding, what is wrong and where. Nothing for one that cannot excuse or be excused."""
    outline = cache(lambda path: _outline(dig(whole, path)))
    for finding in findings:
        if finding.denies and by_result:
            yield [finding.result]
        elif finding.denies and finding.result == "fail" and finding.evidence:
            where = (finding.container, *map(outline, finding.evidence.unnamed))
            yield [(where, fault) for fault in finding.evidence.faults]
        else:
            yield []


def _outline(item: JSON) -> bytes:
    """What an item without a name is known by, such as an Ingress rule's host or all of an RBAC rule."""
    if type(item) is dict:
        item = {
            key: value
            for key, value in item.items()
            if type(value[0] if type(value) is list and value else value) is not dict
        }
    return _encode(_keyed_by_text(item))


def _only_drops_finalizers(new: JSON, old: JSON) -> bool:
    if not dig(old, ("metadata", "deletionTimestamp")) or type(dig(new, ("metadata",))) is not dict:
        return False
    left, had = (dig(side, ("metadata", "finalizers")) or [] for side in (new, old))
    if type(left) is not list or type(had) is not list or len(left) >= len(had):
        return False
    rest = [
        {**side, "metadata": {key: value for key, value in side["metadata"].items() if key not in _BOOKKEEPING}}
        for side in (new, old)
    ]
    return rest[0] == rest[1]
