"""What would change if the proposed policies took the place of the current ones."""

from msgspec import structs

from webhook.audit.model import Audit, AuditFinding, Family, Impact, VerdictChange, Workload
from webhook.audit.scan.owners import DEPENDENTS, is_custom_workload
from webhook.kube.workloads import POD_PATHS
from webhook.reports.record import Verdict


def compare(current: Audit, proposed: Audit) -> Audit:
    """The proposed audit, cut down to the workloads that it newly refuses, or newly cannot decide."""
    before = {workload.resource: workload for workload in current.workloads}
    impact, workloads, freed = Impact([], [], [], 0), [], []
    still_blocked = set()
    for workload in proposed.workloads:
        old = before.get(workload.resource)
        refused, was_refused = _only(workload, "denied"), old and _only(old, "denied")
        undecided = None if refused else _only(workload, "undecided")
        if refused or undecided:
            still_blocked.add(workload.resource)
        # An old fault that only holds up a rollout must not hide a new one that keeps pods from being replaced.
        if refused and was_refused and {*_change(refused).at} <= {*_change(was_refused).at}:
            impact.still_refused += 1
        elif refused:
            workloads.append(refused)
            impact.newly_refused.append(_change(refused))
        elif undecided and not (old and _undecided_rules(workload) <= _undecided_rules(old)):
            workloads.append(undecided)
            impact.newly_undecided.append(_change(undecided))
    # A workload is not called freed if a rule that audit cannot run may still refuse it.
    unaudited = {gap.name for gap in proposed.gaps if gap.type == "rule"}
    for workload in current.workloads:
        refused = None if workload.resource in still_blocked else _only(workload, "denied")
        if refused and unaudited.isdisjoint(finding.rule_id for finding in refused.all_findings()):
            freed.append(workload)
            impact.freed.append(_change(refused))
    gaps = list(dict.fromkeys([*proposed.gaps, *current.gaps]))
    return structs.replace(proposed, workloads=workloads, freed=freed, impact=impact, gaps=gaps, passes=0, skips=0)


def _only(workload: Workload, verdict: Verdict) -> Workload | None:
    """The workload with only its findings of one verdict, leaving out debug containers. None if none are left."""

    def counts(finding: AuditFinding) -> bool:
        return finding.verdict == verdict and not finding.ephemeral

    findings = tuple(filter(counts, workload.findings))
    pod_findings = tuple(each for each in workload.pod_findings if counts(each.finding))
    return structs.replace(workload, findings=findings, pod_findings=pod_findings) if findings or pod_findings else None


def _undecided_rules(workload: Workload) -> set[Family]:
    return {each.family for each in workload.all_findings() if each.verdict == "undecided" and not each.ephemeral}


def _change(workload: Workload) -> VerdictChange:
    """Says at which of its next events a workload is refused, and by which policies."""
    resource = workload.resource
    group_kind = resource.group, resource.kind
    rolls_out = group_kind in POD_PATHS.keys() - DEPENDENTS or is_custom_workload(workload)
    at = ["rollout" if rolls_out else "create"] if workload.findings else []
    if any(each.kind != "Pod" for each in workload.pod_findings):
        at = ["rollout"]
    if resource.kind != "Pod" and (workload.pods_denied or any(each.kind == "Pod" for each in workload.pod_findings)):
        at.append("pod replacement")
    return VerdictChange(resource, sorted({finding.policy for finding in workload.all_findings()}), at)
