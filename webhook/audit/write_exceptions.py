"""PolicyExceptions for today's violators, as narrow as they can be while those keep rolling out and replacing pods.

A workload gets one. Its `match` has entries for the workload, by kind and name, and for what its controller makes,
whose names are not known in advance. Those need the name's prefix, the selector and a label that the controller adds.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from hashlib import sha256
from typing import Final

from msgspec import json

from webhook.audit.model import Audit, AuditFinding, Family, Workload
from webhook.audit.scan.digests import family
from webhook.audit.scan.lineage import MAKES, Lineage, Made
from webhook.audit.scan.next_pods import INTERMEDIATE, POD
from webhook.audit.scan.owners import Key, is_custom_workload
from webhook.base.data import Object
from webhook.base.times import rfc3339
from webhook.engine.rule import Rule
from webhook.engine.target import Target
from webhook.kube.glob import compile_globs
from webhook.kube.kinds import GROUP_OF
from webhook.manifests.simulate.defaults import MAX_PREFIX
from webhook.policy.model import API_VERSION

#: Marks an exception for the pods of a custom controller, which no scan can see while that controller is idle.
MADE_BY: Final = "admit.dev/made-by"


def exceptions_for_violators(audit: Audit, lineage: Lineage, expires: datetime, reason: str) -> Iterator[Object]:
    """A PolicyException for each workload that has violations, whatever their policies' actions are now."""
    by_policy: dict[str, list[Rule]] = {}
    for rule in audit.rules:
        by_policy.setdefault(rule.policy.name, []).append(rule)
    until = rfc3339(expires.timestamp()).removesuffix("T00:00:00Z")
    for workload in audit.workloads:
        resource = workload.resource
        group = resource.group
        place = {"namespaces": [resource.namespace]} if resource.namespace else {}
        kind = resource.kind if GROUP_OF.get(resource.kind) == group or not group else f"{resource.kind}.{group}"
        itself = {"kinds": [kind], **place, "names": [_only(resource.name)]}
        own = [*_entries(itself, workload.findings, by_policy, [Target.of(resource.api_version, resource.kind)])]
        for_made: list[Object] = []
        if made := _match_made(workload, (group, resource.kind, resource.namespace, resource.name), lineage, expires):
            targets = [each for each in (POD, *INTERMEDIATE.values()) if {each.kind, "Workload"} & {*made["kinds"]}]
            match = {"kinds": made.pop("kinds"), **place, **made}
            for_made += _entries(match, workload.all_findings(), by_policy, targets)
        if not (own or for_made):
            continue
        spec = _spec([*own, *for_made])
        words = "-".join((resource.namespace, resource.kind, resource.name[:150]))
        name = re.sub("[^a-z0-9]+", "-", words.lower()).strip("-")
        metadata: Object = {
            "name": f"{name}-{sha256(json.encode(spec)).hexdigest()[:8]}",
            "labels": {"admit.dev/written-by": "audit"},
        }
        if for_made and (group, resource.kind) not in MAKES:
            metadata["annotations"] = {MADE_BY: kind}
        spec |= {"reason": reason, "expires": until}
        yield {"apiVersion": API_VERSION, "kind": "PolicyException", "metadata": metadata, "spec": spec}


def _spec(entries: list[Object]) -> Object:
    """The `policies`, `rules` and `match` of one exception. An entry repeats the first two only to narrow them."""
    whole = {key: sorted({name for entry in entries for name in entry[key]}) for key in ("policies", "rules")}
    matches = [{key: value for key, value in entry.items() if value != whole.get(key)} for entry in entries]
    return {**whole, "match": matches if len(matches) > 1 else matches[0]}


def _only(name: str) -> str:
    """A glob for just this name. Globs have no escapes, so `?` stands for odd characters, as in a role's name."""
    return "".join(char if char.isprintable() and char != "*" else "?" for char in name)


def _pods_of(controller: str) -> str:
    """A glob for the names of a controller's pods. It leaves room for the index that an indexed Job adds."""
    return f"{controller}-"[: MAX_PREFIX - 8] + "*"


def _match_made(workload: Workload, key: Key, lineage: Lineage, expires: datetime) -> Object | None:
    """The `match` of the exception for what a workload's controller makes. None if it makes nothing."""
    name, made = key[3], lineage.made.get(key) or Made({}, set())
    has_pods = workload.pod_findings or made.names or (key in lineage.selectors and is_custom_workload(workload))
    if key[:2] not in MAKES and not has_pods:
        return None
    kinds, label = MAKES.get(key[:2], (["ReplicaSet", "Job", "Pod"], ""))
    selector = dict(lineage.selectors.get(key) or {"matchLabels": made.labels})
    names = [_pods_of(name)]
    if key[:2] == ("batch", "CronJob"):
        # A scheduled Job is named after its minute, counted from 1970. The template's labels may change freely.
        minutes = [str(int(moment.timestamp()) // 60) for moment in (datetime.now(), expires)]
        jobs = sorted({f"{name}-{each[0]}{'?' * (len(each) - 1)}" for each in minutes})
        names, selector = [*jobs, *dict.fromkeys(map(_pods_of, jobs))], {}
    fits = compile_globs(names)
    for kind, other in sorted(made.names):
        if not fits(other):
            names += [other] if kind == "Pod" else [other, _pods_of(other.rstrip("*"))]
    if label:
        selector["matchExpressions"] = [*(selector.get("matchExpressions") or ()), {"key": label, "operator": "Exists"}]
    selector = {field: value for field, value in selector.items() if value}
    return {"kinds": kinds, "names": list(dict.fromkeys(names))} | ({"selector": selector} if selector else {})


def _entries(
    match: Object, findings: Iterable[AuditFinding], by_policy: dict[str, list[Rule]], targets: list[Target]
) -> Iterator[Object]:
    """Copies of `match`, narrowed to cover the findings and nothing else. Those of debug containers are left out."""
    containers: dict[Family, set[str]] = {}
    for finding in findings:
        if finding.result in ("fail", "error") and not (finding.ephemeral or finding.mended):
            containers.setdefault(finding.family, set()).add(finding.container if finding.about_one else "")
    groups: dict[tuple[str, ...], list[Rule]] = {}
    for each, names in containers.items():
        rules = [rule for rule in by_policy[each[0]] if family(rule) == each and any(map(rule.scope.selects, targets))]
        groups.setdefault(() if "" in names else tuple(sorted(names)), []).extend(rules)
    for named, rules in groups.items():
        policies, rule_names = sorted({rule.policy.name for rule in rules}), {rule.name for rule in rules}
        # An entry covers each of its rules in each of its policies, and two policies may use one name.
        exact = all(rule in rules for name in policies for rule in by_policy[name] if rule.name in rule_names)
        for some in [policies] if exact else [[name] for name in policies]:
            if some:
                chosen = sorted({rule.name for rule in rules if rule.policy.name in some})
                yield match | ({"containers": [*named]} if named else {}) | {"policies": some, "rules": chosen}
