"""PolicyExceptions for today's violators, as narrow as they can be while those keep rolling out and replacing pods.

A workload gets one. Its `match` has entries for the workload, by kind and name, and for what its controller makes,
whose names are not known in advance. Those need the name's prefix, the selector and a label that the controller adds.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from hashlib import sha256
from typing import Final

from msgspec import Struct, json

from webhook.audit.model import Audit, AuditFinding, Family, Workload
from webhook.audit.scan.digests import family
from webhook.audit.scan.owners import BETWEEN, Key, Owner, is_custom_workload, is_history
from webhook.base.data import Object, dig
from webhook.engine.rule import Rule
from webhook.engine.target import Target
from webhook.kube.glob import compile_globs
from webhook.kube.kinds import GROUP_OF
from webhook.manifests.simulate.defaults import MAX_PREFIX
from webhook.manifests.simulate.filling import text_of
from webhook.policy.model import API_VERSION

#: Marks an exception for the pods of a custom controller, which no scan can see while that controller is idle.
MADE_BY: Final = "admit.dev/made-by"
_JOB_NAME: Final = "batch.kubernetes.io/job-name"
#: By controller: the kinds that it makes, and a label that it puts on them.
_MAKES: Final = {
    ("apps", "Deployment"): (["ReplicaSet", "Pod"], "pod-template-hash"),
    ("apps", "StatefulSet"): (["Pod"], "statefulset.kubernetes.io/pod-name"),
    ("apps", "DaemonSet"): (["Pod"], "pod-template-generation"),
    ("apps", "ReplicaSet"): (["Pod"], ""),
    ("", "ReplicationController"): (["Pod"], ""),
    ("batch", "Job"): (["Pod"], ""),
    # Only `Workload` makes a selector test a Job's pod template, and a Job's own labels may be anything.
    ("batch", "CronJob"): (["Workload"], _JOB_NAME),
}
_DEPENDENTS: Final = {
    kind: Target.of(version, kind) for version, kind in (("v1", "Pod"), ("apps/v1", "ReplicaSet"), ("batch/v1", "Job"))
}
#: Labels that differ from one rollout, or one pod, to the next.
_VOLATILE: Final = re.compile(r"hash|revision|version|generation|uid|index|job-name|pod-name|chart").search


class _Made(Struct):
    """What was seen of the objects that one owner controls."""

    #: The labels that all of them have, without those that change from one rollout to the next.
    labels: Object
    #: The kind and name of each one that is not history. A generated name is kept as its prefix and `*`.
    names: set[tuple[str, str]]


class Lineage:
    """Observes every object of a scan, and keeps what is needed to recognise each workload's future pods."""

    def __init__(self) -> None:
        self.selectors: dict[Key, Object] = {}
        self.made: dict[Key, _Made] = {}

    def observe(self, key: Key, obj: Object, owner: Owner | None) -> None:
        if owner is None:
            selector = dig(obj, ("spec", "selector"))
            if key[:2] == ("batch", "Job") and not dig(obj, ("spec", "manualSelector")):
                selector = {"matchLabels": {_JOB_NAME: key[3]}}  # Its own selector has a uid, new in each rerun.
            elif key[:2] == ("", "ReplicationController"):
                selector = {"matchLabels": selector}
            if type(selector) is dict and selector and selector.keys() <= {"matchLabels", "matchExpressions"}:
                self.selectors[key] = selector
        elif owner.key[:2] not in BETWEEN:
            written = dig(obj, ("metadata", "labels"))
            pairs = written.items() if type(written) is dict else ()
            labels = {name: value for name, value in pairs if type(value) is str and not _VOLATILE(name)}
            made = self.made.setdefault(owner.key, _Made(labels, set()))
            made.labels = {name: value for name, value in made.labels.items() if labels.get(name) == value}
            if not is_history(key[1], obj) or owner.key[:2] not in _MAKES:
                generated = text_of(dig(obj, ("metadata", "generateName")))
                made.names.add((key[1], f"{generated[:MAX_PREFIX]}*" if generated else key[3]))


def exceptions_for_violators(audit: Audit, lineage: Lineage, expires: datetime, reason: str) -> Iterator[Object]:
    """A PolicyException for each workload that has violations, whatever their policies' actions are now."""
    by_policy: dict[str, list[Rule]] = {}
    for rule in audit.rules:
        by_policy.setdefault(rule.policy.name, []).append(rule)
    until = f"{expires:%Y-%m-%dT%H:%M:%SZ}".removesuffix("T00:00:00Z")
    for workload in audit.workloads:
        resource = workload.resource
        group = resource.group
        place = {"namespaces": [resource.namespace]} if resource.namespace else {}
        kind = resource.kind if GROUP_OF.get(resource.kind) == group or not group else f"{resource.kind}.{group}"
        itself = {"kinds": [kind], **place, "names": [_only(resource.name)]}
        own = [*_entries(itself, workload.findings, by_policy, [Target.of(resource.api_version, resource.kind)])]
        for_made: list[Object] = []
        if made := _match_made(workload, (group, resource.kind, resource.namespace, resource.name), lineage, expires):
            targets = [target for name, target in _DEPENDENTS.items() if {name, "Workload"} & {*made["kinds"]}]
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
        if for_made and (group, resource.kind) not in _MAKES:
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
    name, made = key[3], lineage.made.get(key) or _Made({}, set())
    has_pods = workload.pod_findings or made.names or (key in lineage.selectors and is_custom_workload(workload))
    if key[:2] not in _MAKES and not has_pods:
        return None
    kinds, label = _MAKES.get(key[:2], (["ReplicaSet", "Job", "Pod"], ""))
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
