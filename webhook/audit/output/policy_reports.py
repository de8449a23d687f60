"""Policy report objects, which Policy Reporter and other dashboards read: one for each workload with findings."""

from collections import Counter
from hashlib import sha256
from typing import Final

from msgspec import Struct, json

from webhook.audit.model import AuditFinding, Workload
from webhook.base.data import Object
from webhook.base.text import shorten
from webhook.reports.record import VERDICTS

#: The most that one report's results may take. etcd stores objects of up to 1.5 MB.
MAX_BYTES: Final = 128 * 1024
DIGEST: Final = "admit.dev/digest"
_OMITTED: Final = "admit.dev/omitted-results"


class Flavour(Struct, frozen=True):
    """One of the two APIs for policy reports."""

    group: str
    version: str
    #: The namespaced kind. The cluster-scoped one has `Cluster` in front.
    kind: str

    def kind_in(self, namespace: str) -> str:
        return self.kind if namespace else f"Cluster{self.kind}"


#: The preferred one is first.
FLAVOURS: Final = {
    "openreports": Flavour("openreports.io", "v1alpha1", "Report"),
    "wgpolicy": Flavour("wgpolicyk8s.io", "v1alpha2", "PolicyReport"),
}


def labels_of(instance: str) -> dict[str, str]:
    """The labels that mark a report as written by one installation."""
    return {"app.kubernetes.io/managed-by": "admit", "admit.dev/instance": instance}


def policy_report(workload: Workload, flavour: Flavour, instance: str, time: float) -> Object:
    """The report object for a workload. Its `DIGEST` annotation changes when anything but the time does."""
    resource = workload.resource
    findings = [
        *((finding, "") for finding in workload.findings),
        *((each.finding, each.kind) for each in workload.pod_findings),
    ]
    results, room = [], MAX_BYTES
    for finding, seen_on in sorted(findings, key=lambda entry: VERDICTS.index(entry[0].verdict)):
        result = _result(finding, seen_on)
        if (room := room - len(json.encode(result)) - 64) < 0:
            break
        results.append(result)
    totals = Counter(_word(finding) for finding, _ in findings)
    summary = {"pass": workload.passes, **{word: totals[word] for word in ("fail", "warn", "error", "skip")}}
    owner = {"apiVersion": resource.api_version, "kind": resource.kind, "name": resource.name}
    owner |= {"uid": workload.uid} if workload.uid else {}
    place = {"namespace": resource.namespace} if resource.namespace else {}
    identity = _digest([instance, workload.uid or resource])
    annotations = {DIGEST: _digest([owner, summary, results])}
    if omitted := len(findings) - len(results):
        annotations[_OMITTED] = str(omitted)
    metadata: Object = {"name": f"admit-{identity}", **place, "labels": labels_of(instance), "annotations": annotations}
    if workload.uid:
        metadata["ownerReferences"] = [owner]
    return {
        "apiVersion": f"{flavour.group}/{flavour.version}",
        "kind": flavour.kind_in(resource.namespace),
        "metadata": metadata,
        "scope": owner | place,
        "summary": summary,
        "results": [result | {"timestamp": {"seconds": int(time), "nanos": 0}} for result in results],
    }


def _digest(value: object) -> str:
    return sha256(json.encode(value)).hexdigest()[:32]


def _word(finding: AuditFinding) -> str:
    """A finding's result in the words of the format."""
    if finding.result == "unknown":
        return "error"  # The format has no word for it, and it has not passed.
    return "warn" if finding.result == "fail" and finding.action == "Warn" else finding.result


def _result(finding: AuditFinding, seen_on: str) -> Object:
    policy = finding.compiled_rule.policy
    properties = {
        "action": finding.action,
        "container": finding.container,
        "field": finding.field,
        "found": finding.found,
        "fix": finding.fix,
        "exception": finding.exception,
        "link": finding.link,
        # Only the kind: with a name, each replaced pod would be a write.
        "seenOn": seen_on,
    }
    return {
        "source": "admit",
        "policy": policy.name,
        "rule": finding.rule,
        "result": _word(finding),
        "severity": policy.severity,
        **({"category": shorten(policy.category, 200)} if policy.category else {}),
        "scored": True,
        "message": shorten(finding.message, 1000),
        "properties": {key: shorten(value, 500) for key, value in properties.items() if value},
    }
