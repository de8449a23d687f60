"""What would change if the proposed policies took the place of the current ones."""

from msgspec import structs

from webhook.audit.model import Audit, Change, Fact, Impact, Standing, Workload
from webhook.audit.owners import DEPENDENTS, is_registered
from webhook.kube.workloads import POD_PATHS


def compare(current: Audit, proposed: Audit) -> Audit:
    """The proposed audit, cut down to the workloads that it newly refuses, or newly cannot decide."""
    before = {workload.resource: workload for workload in current.workloads}
    impact, workloads = Impact([], [], [], 0), []
    held = set()
    for workload in proposed.workloads:
        old = before.get(workload.resource)
        refused, was_refused = _only(workload, "denied"), old and _only(old, "denied")
        undecided = None if refused else _only(workload, "undecided")
        if refused or undecided:
            held.add(workload.resource)
        if refused and was_refused:
            impact.still_refused += 1
        elif refused:
            workloads.append(refused)
            impact.newly_refused.append(_change(refused))
        elif undecided and not (old and _only(old, "undecided")):
            workloads.append(undecided)
            impact.newly_undecided.append(_change(undecided))
    # A rule that audit cannot run may refuse it still.
    unaudited = {gap.name for gap in proposed.gaps if gap.type == "rule"}
    for workload in current.workloads:
        refused = None if workload.resource in held else _only(workload, "denied")
        if refused and unaudited.isdisjoint(record.name for record in refused.records()):
            impact.freed.append(_change(refused))
    gaps = list(dict.fromkeys([*proposed.gaps, *current.gaps]))
    return structs.replace(proposed, workloads=workloads, impact=impact, gaps=gaps, passes=0, skips=0)


def _only(workload: Workload, standing: Standing) -> Workload | None:
    """With just the facts of one standing that its next pods would have too. None if it has none."""

    def counts(fact: Fact) -> bool:
        return fact.standing == standing and not fact.ephemeral

    facts = tuple(filter(counts, workload.facts))
    sightings = tuple(each for each in workload.sightings if counts(each.fact))
    return structs.replace(workload, facts=facts, sightings=sightings) if facts or sightings else None


def _change(workload: Workload) -> Change:
    resource = workload.resource
    group_kind = resource.api_version.rpartition("/")[0], resource.kind
    rolls_out = group_kind in POD_PATHS.keys() - DEPENDENTS or is_registered(workload)
    at = ["rollout" if rolls_out else "create"] if workload.facts else []
    if any(each.kind != "Pod" for each in workload.sightings):
        at = ["rollout"]
    if resource.kind != "Pod" and (workload.pods_denied or any(each.kind == "Pod" for each in workload.sightings)):
        at.append("pod replacement")
    return Change(resource, sorted({fact.rule.policy.name for fact in workload.all_facts()}), at)
