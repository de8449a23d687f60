"""The update rule: a violation that an object already had does not block other changes to it."""

from collections import Counter
from collections.abc import Sequence
from typing import Final

from msgspec import json

from webhook.data import JSON, dig
from webhook.engine.finding import Finding
from webhook.engine.request import Request
from webhook.engine.rule import Rule

_BOOKKEEPING: Final = frozenset({"finalizers", "managedFields", "resourceVersion", "generation"})
_encode = json.Encoder(order="sorted", enc_hook=id).encode


def excuse_existing(
    request: Request, now: dict[Rule, Sequence[Finding]], before: dict[Rule, Sequence[Finding]]
) -> None:
    """Soften each denial in `now` that has its own counterpart among the findings of the old object."""
    if not any(before.values()):
        return
    new, old = request.whole_objects()
    releasing = _only_drops_finalizers(new, old)
    new_pods = bool(request.pod_path) and dig(new, request.pod_path or ()) != dig(old, request.pod_path or ())
    for rule, old_findings in before.items():
        if new_pods and rule.about_pods:
            continue
        # Counted, so that one old violation excuses one, and not a second of the same sort.
        unused = Counter(_key(finding, releasing) for finding in old_findings if finding.denies)
        for finding in now[rule]:
            key = _key(finding, releasing)
            if finding.denies and key is not None and unused[key] > 0:
                unused[key] -= 1
                finding.existing = True
                if rule.on_existing == "skip":
                    finding.result = "skip"
                    finding.message = "skipping the rule evaluation as pre-existing violations are allowed"
                else:
                    finding.action = "Warn"


def _key(finding: Finding, releasing: bool) -> bytes | None:
    if releasing:
        # Nothing else changed, and a denial would leave the object stuck, so any like result is the same violation.
        return finding.result.encode()
    if finding.result != "fail" or finding.evidence is None:
        return None
    return _encode([finding.container, finding.evidence])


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
