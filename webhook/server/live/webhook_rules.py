"""From what the policies match to the rules of a ValidatingWebhookConfiguration."""

import json
from collections.abc import Iterable, Iterator
from typing import Final, TypeAlias

from webhook.cluster.discovery import Resource
from webhook.data import Object
from webhook.engine.policy_set import PolicySet
from webhook.engine.rule import KindPattern
from webhook.kube.glob import has_wildcard
from webhook.kube.kinds import GROUP_OF, NAMESPACED, plural

#: An API group, a resource with any subresource, and an operation. The first two may hold `*`.
Need: TypeAlias = tuple[str, str, str]

CONDITION_NAME: Final = "admit.dev/no-wildcard-noise"
# Leader election, node heartbeats and authorization must not wait for a webhook, unless a policy names them.
NOISE: Final = (
    ("", "events"),
    ("authentication.k8s.io", "selfsubjectreviews"),
    ("authentication.k8s.io", "tokenreviews"),
    ("authorization.k8s.io", "localsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectrulesreviews"),
    ("authorization.k8s.io", "subjectaccessreviews"),
    ("coordination.k8s.io", "leasecandidates"),
    ("coordination.k8s.io", "leases"),
    ("events.k8s.io", "events"),
)
_BUILT_IN_GROUPS: Final = frozenset(group for group, _ in NAMESPACED)


def matched(policies: PolicySet) -> set[tuple[KindPattern, str]]:
    scopes = {(rule.scope.kinds, rule.scope.operations) for rule in policies.rules if rule.admission}
    return {(kind, operation) for kinds, operations in scopes for kind in kinds for operation in operations}


def is_custom(pattern: KindPattern) -> bool:
    """Whether only the cluster can say what its resource is called."""
    built_in = (pattern.group, pattern.kind) in NAMESPACED or (pattern.group == "*" and pattern.kind in GROUP_OF)
    return not built_in and not has_wildcard(pattern.kind)


def needs(patterns: Iterable[tuple[KindPattern, str]], served: list[Resource]) -> set[Need]:
    found = set()
    for pattern, operation in patterns:
        sub = "*" if has_wildcard(pattern.subresource) else pattern.subresource
        found |= {(group, f"{name}/{sub}" if sub else name, operation) for group, name in _resources(pattern, served)}
    return found


def _resources(pattern: KindPattern, served: list[Resource]) -> Iterator[tuple[str, str]]:
    group = "*" if has_wildcard(pattern.group) else pattern.group
    if has_wildcard(pattern.kind):
        yield group, "*"
        return
    known = [(r.group, r.name) for r in served if r.kind == pattern.kind and group in ("*", r.group)]
    if is_custom(pattern) and group != "*" and group not in _BUILT_IN_GROUPS:
        # Until its CRD is installed, only the whole group is sure to take in the first object of the kind.
        yield from known or [(group, "*")]
    else:
        yield group, plural(pattern.kind)
        yield from (entry for entry in known if entry[1] != plural(pattern.kind))


def rules(wanted: Iterable[Need]) -> list[Object]:
    """In one order whatever the order of `wanted`, and with every default spelled out, so that they compare equal."""
    operations: dict[tuple[str, str], set[str]] = {}
    for group, resource, operation in wanted:
        operations.setdefault((group, resource), set()).add(operation)
    resources: dict[tuple[str, tuple[str, ...], str], list[str]] = {}
    for (group, resource), verbs in sorted(operations.items()):
        # The API server refuses a rule in which a wildcard overlaps another resource.
        resources.setdefault((group, tuple(sorted(verbs)), resource if "*" in resource else ""), []).append(resource)
    return [
        {"operations": list(verbs), "apiGroups": [group], "apiVersions": ["*"], "resources": names, "scope": "*"}
        for (group, verbs, _), names in resources.items()
    ]


def noise_condition(wanted: Iterable[Need]) -> Object | None:
    """Rules cannot say "all but", so a match condition takes the noise back out of wildcards."""
    named = {(group, resource.partition("/")[0]) for group, resource, _ in wanted}
    noise = [
        f"{group}/{resource}"
        for group, resource in NOISE
        if named & {(group, "*"), ("*", "*")} and not named & {(group, resource), ("*", resource)}
    ]
    expression = f'!(request.resource.group + "/" + request.resource.resource in {json.dumps(noise)})'
    return {"name": CONDITION_NAME, "expression": expression} if noise else None
