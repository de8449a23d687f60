"""The update rule: a violation that an object already had does not block other changes to it."""

from collections import Counter
from collections.abc import Sequence
from typing import Final

from webhook.base.data import JSON, Path, dig
from webhook.engine.containers import Code, new_code
from webhook.engine.finding import Finding
from webhook.engine.fingerprint import digest, outline
from webhook.engine.request import Request
from webhook.engine.rule import Rule

_BOOKKEEPING: Final = frozenset({"finalizers", "managedFields", "resourceVersion", "generation"})
_NEW, _OLD = 0, 1
fingerprint = digest


class _Objects:
    """The new and the old object. A server decodes the whole of them only if the answer depends on it."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._whole: tuple[JSON, JSON] | None = None
        self._outlines: dict[tuple[int, Path], bytes] = {}

    def whole(self) -> tuple[JSON, JSON]:
        self._whole = self._whole or self._request.whole_objects()
        return self._whole

    def only_drops_finalizers(self) -> bool:
        deleting = dig(self._request.old_object, ("metadata", "deletionTimestamp"))
        return bool(deleting) and _only_drops_finalizers(*self.whole())

    def changes_template(self) -> bool:
        request = self._request
        if not (path := request.pod_path):
            return False
        if dig(request.subject, path) != dig(request.old_object, path):
            return True
        new, old = self.whole()
        return bool(dig(new, path) != dig(old, path))

    def faults(self, side: int, finding: Finding) -> list[object]:
        """What is wrong and where. Nothing for a finding that can neither excuse nor be excused."""
        if finding.result != "fail" or not finding.fingerprint:
            return []
        for path in finding.fingerprint.unnamed:
            if (side, path) not in self._outlines:
                self._outlines[side, path] = outline(dig(self.whole()[side], path))
        where = (finding.container, *[self._outlines[side, path] for path in finding.fingerprint.unnamed])
        return [(where, fault) for fault in finding.fingerprint.faults]


def excuse_existing(
    request: Request, now: dict[Rule, Sequence[Finding]], before: dict[Rule, Sequence[Finding]]
) -> None:
    """Soften each denial in `now` that has its own counterpart among the findings of the old object."""
    objects = _Objects(request)
    releasing = objects.only_drops_finalizers()
    new_pods = any(rule.about_pods and findings for rule, findings in before.items()) and objects.changes_template()
    started = new_code(request)
    for rule, old_findings in before.items():
        if new_pods and rule.about_pods:
            continue
        # Nothing else changed, and a denial would leave the object stuck, so any like result is the same violation.
        by_result = releasing and not any(path[1:3] == ("metadata", "finalizers") for path in rule.reads)
        # Counted, so that one old violation excuses one, and not a second of the same sort.
        unused: Counter[object] = Counter()
        for finding in old_findings:
            if finding.denies:
                unused.update([finding.result] if by_result else objects.faults(_OLD, finding))
        for finding in now[rule] if unused else ():
            if started and not _is_of_another_container(finding, started):
                continue
            keys = [finding.result] if by_result else objects.faults(_NEW, finding)
            if finding.denies and keys and all(unused[key] > 0 for key in keys):
                unused.subtract(keys)
                finding.existing = True
                if rule.on_existing == "skip":
                    finding.result = "skip"
                    finding.message = "skipping the rule evaluation as pre-existing violations are allowed"
                else:
                    finding.action = "Warn"


def _is_of_another_container(finding: Finding, started: set[Code | None]) -> bool:
    """Whether new code gains nothing from a violation, which is neither its own container's nor the whole pod's."""
    return bool(finding.container) and finding.is_about_one and (finding.container, finding.image) not in started


def _only_drops_finalizers(new: JSON, old: JSON) -> bool:
    if any(type(dig(side, ("metadata",))) is not dict for side in (new, old)):
        return False
    left, had = (dig(side, ("metadata", "finalizers")) or [] for side in (new, old))
    if type(left) is not list or type(had) is not list or len(left) >= len(had):
        return False
    rest = [
        {**side, "metadata": {key: value for key, value in side["metadata"].items() if key not in _BOOKKEEPING}}
        for side in (new, old)
    ]
    return rest[0] == rest[1]
