"""The update rule: a violation that an object already had does not block other changes to it."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Final, TypeAlias

from msgspec import structs

from webhook.base.data import JSON, Object, dig
from webhook.engine.containers import Code, new_code, with_only
from webhook.engine.fingerprint import outline
from webhook.engine.request import Request
from webhook.engine.rule import Finding, Rule

#: The keys of `metadata` that the API server itself changes on a write.
BOOKKEEPING: Final = ("generation", "managedFields", "resourceVersion")

FindingsByRule: TypeAlias = dict[Rule, Sequence[Finding]]
#: Runs some rules on a request that the update rule has made up, and applies their exceptions.
Replay: TypeAlias = Callable[[Request, Collection[Rule]], FindingsByRule]


def apply_update_rule(request: Request, findings: FindingsByRule, replay: Replay) -> None:
    """Soften each denial among the findings of an update that has its own counterpart in the old object."""
    rules = [rule for rule, own in findings.items() if rule.on_existing != "deny" and any(map(_is_excusable, own))]
    if not rules or request.old_object is None:
        return
    target = structs.replace(request.target, operation="CREATE", subresource="")
    creation = _replayed(request, request.old_object, target=target, old_object=None)
    before = replay(creation, [rule for rule in rules if rule.scope.selects(target)])
    if not any(before.values()):
        return
    # A server decodes the whole of the objects only if the answer depends on them.
    whole = cache(request.whole_objects)
    outline_at = cache(lambda is_old, path: outline(dig(whole()[1 if is_old else 0], path)))

    def faults(finding: Finding, is_old: bool) -> list[object]:
        if not (fingerprint := finding.fingerprint) or not _is_excusable(finding):
            return []
        container = finding.container if fingerprint.by_container else ""
        items = [outline_at(is_old, path) for path in fingerprint.unnamed]
        return [(container, *items, fault) for fault in fingerprint.faults]

    releasing = dig(request.old_object, ("metadata", "deletionTimestamp")) and _only_drops_finalizers(*whole())
    new_pods = any(rule.about_pods and own for rule, own in before.items()) and _changes_template(request, whole)
    started = new_code(request)
    for rule, old_findings in before.items():
        if new_pods and rule.about_pods:
            continue
        now = _apart_from_new_code(request, rule, findings[rule], started, replay) if started else findings[rule]
        if releasing and not any(path[1:3] == ("metadata", "finalizers") for path in rule.reads):
            # Nothing else changed and a denial would leave the object stuck, so a like result is the same violation.
            had: Counter[object] = Counter(each.result for each in old_findings if _is_excusable(each))
            _excuse(had, [(each, [each.result]) for each in now if _is_excusable(each)])
        elif had := Counter([fault for each in old_findings for fault in faults(each, is_old=True)]):
            if rule.reads_change:
                unchanged = replay(_replayed(request, request.old_object), [rule])
                had &= Counter([fault for each in unchanged.get(rule, ()) for fault in faults(each, is_old=True)])
            _excuse(had, [(each, faults(each, is_old=False)) for each in now])


def _changes_template(request: Request, whole: Callable[[], tuple[JSON, JSON]]) -> bool:
    if not (path := request.pod_path):
        return False
    if dig(request.subject, path) != dig(request.old_object, path):
        return True
    new, old = whole()
    return bool(dig(new, path) != dig(old, path))


def _is_excusable(finding: Finding) -> bool:
    """Whether being an old violation would change a finding: a denial becomes a warning, and any failure a skip."""
    if finding.result == "skip":
        return False
    return finding.action == "Deny" or (finding.rule.on_existing == "skip" and finding.fingerprint is not None)


def _replayed(request: Request, written: Object, **changes: object) -> Request:
    """A request like the update that writes another object."""
    other = request.replace(object=written, **changes)
    other.compared = other.replayed = True
    other.find_pod(request.pod_path, request.prediction)
    return other


def _excuse(had: Counter[object], faults_of: Sequence[tuple[Finding, list[object]]]) -> None:
    """Mark the findings whose faults are all in `had`. They are counted, so that one old fault excuses only one."""
    for finding, faults in faults_of:
        needed = Counter(faults)
        if not needed or any(had[fault] < count for fault, count in needed.items()):
            continue
        had.subtract(faults)
        finding.existing = True
        if finding.rule.on_existing == "skip":
            finding.result = "skip"
            finding.message = "skipping the rule evaluation as pre-existing violations are allowed"
        else:
            finding.action = "Warn"


def _apart_from_new_code(
    request: Request, rule: Rule, findings: Sequence[Finding], started: set[Code | None], replay: Replay
) -> list[Finding]:
    """The findings that lie in containers which the update leaves as they were, so that new code gains nothing."""
    apart = [each for each in findings if each.container and each.item and (each.container, each.image) not in started]
    # A condition over all containers does not say which are at fault, so it is tried on the new ones alone.
    unplaced = [each for each in findings if not each.item and each.fingerprint and not each.fingerprint.by_container]
    if unplaced:
        alone = replay(_replayed(request, with_only(request.object, started)), [rule])
        if all(each.result == "skip" for each in alone.get(rule, ())):
            apart += unplaced
    return apart


def _only_drops_finalizers(new: JSON, old: JSON) -> bool:
    """Whether an update removes finalizers and changes nothing else but the API server's bookkeeping."""
    if any(type(dig(side, ("metadata",))) is not dict for side in (new, old)):
        return False
    left, had = (dig(side, ("metadata", "finalizers")) or [] for side in (new, old))
    if type(left) is not list or type(had) is not list or len(left) >= len(had):
        return False
    ignored = (*BOOKKEEPING, "finalizers")
    rest = [
        {**side, "metadata": {key: value for key, value in side["metadata"].items() if key not in ignored}}
        for side in (new, old)
    ]
    return rest[0] == rest[1]
