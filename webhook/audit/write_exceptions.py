"""PolicyExceptions for today's violators, as narrow as they can be while those keep rolling out and replacing pods.

A workload gets one. Its `match` has entries for the workload, by kind and name, and for what its controller makes,
whose names are not known in advance. Those need the name's prefix, the selector and a label that the controller adds.
Each entry lists its `findings`, so that a new violation of the same rule is denied.
"""

import re
from collections.abc import Container, Iterable, Iterator
from datetime import datetime
from hashlib import sha256
from typing import Final, TypeAlias

from msgspec import json

from webhook.audit.model import Audit, AuditFinding, Family, Workload
from webhook.audit.scan.digests import family
from webhook.audit.scan.lineage import MAKES, Lineage, Made
from webhook.audit.scan.narrowing import entry_for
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
#: With more offences than this, one rule in one container is excepted whole, so that the exception can be stored.
_MOST_LISTED: Final = 200
#: The JSON of each entry of `findings`. Empty where an exception cannot be narrowed so.
_Listed: TypeAlias = frozenset[bytes]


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
        key = group, resource.kind, resource.namespace, resource.name
        target = Target.of(resource.api_version, resource.kind)
        own = [*_entries(itself, workload.findings, lineage.spelt.get(key), by_policy, [target])]
        for_made: list[Object] = []
        if made := _match_made(workload, key, lineage, expires):
            targets = [each for each in (POD, *INTERMEDIATE.values()) if {each.kind, "Workload"} & {*made["kinds"]}]
            match = {"kinds": made.pop("kinds"), **place, **made}
            findings = (*workload.all_findings(), *workload.unfolded)
            for_made += _entries(match, findings, lineage.spelt.get(key, ()), by_policy, targets)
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
    match: Object,
    findings: Iterable[AuditFinding],
    spelt: Container[int] | None,
    by_policy: dict[str, list[Rule]],
    targets: list[Target],
) -> Iterator[Object]:
    """Copies of `match`, narrowed to cover the findings and nothing else. Those of debug containers are left out."""
    groups: dict[tuple[tuple[str, ...], bool], dict[Rule, _Listed]] = {}
    for each, by_container in _by_family(findings, spelt).items():
        rules = [rule for rule in by_policy[each[0]] if family(rule) == each and any(map(rule.scope.selects, targets))]
        # Only containers with the same findings share an entry, or each could take on those of the others.
        alike: dict[tuple[bool, _Listed], list[str]] = {}
        for name, listed in sorted(by_container.items()):
            alike.setdefault((bool(name), listed), []).append(name)
        for (_, listed), names in alike.items():
            groups.setdefault((tuple(filter(None, names)), bool(listed)), {}).update(dict.fromkeys(rules, listed))
    for (named, _), group in groups.items():
        policies, rule_names = sorted({rule.policy.name for rule in group}), {rule.name for rule in group}
        # An entry covers each of its rules in each of its policies, and two policies may use one name.
        exact = all(rule in group for name in policies for rule in by_policy[name] if rule.name in rule_names)
        for some in [policies] if exact else [[name] for name in policies]:
            if chosen := [rule for rule in group if rule.policy.name in some]:
                entries = sorted({entry for rule in chosen for entry in group[rule]})
                narrowed = {"containers": [*named], "findings": [*map(json.decode, entries)]}
                rest = {"policies": some, "rules": sorted({rule.name for rule in chosen})}
                yield match | {key: value for key, value in narrowed.items() if value} | rest


def _by_family(findings: Iterable[AuditFinding], spelt: Container[int] | None) -> dict[Family, dict[str, _Listed]]:
    """By rule and container, what to list under `findings`. The empty name is for what is about no one container."""
    offences: dict[Family, dict[str, list[tuple[bytes, ...]]]] = {}
    for finding in findings:
        if finding.result in ("fail", "error") and not (finding.ephemeral or finding.mended):
            name = finding.container if finding.about_one else ""
            offences.setdefault(finding.family, {}).setdefault(name, []).append(finding.offences)

    def listed(found: list[tuple[bytes, ...]]) -> _Listed:
        entries = frozenset(json.encode(entry_for(each, spelt)) for each in set().union(*found))
        return entries if all(found) and len(entries) <= _MOST_LISTED else frozenset()

    lists = {each: {name: listed(found) for name, found in own.items()} for each, own in offences.items()}
    return {each: {"": own[""]} if own.get("") == frozenset() else own for each, own in lists.items()}
