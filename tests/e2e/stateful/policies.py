"""Random policies and exceptions, and a model of what they match that shares no code with Admit."""

import json
from fnmatch import fnmatchcase
from typing import NamedTuple

from tests.e2e.stateful.objects import KINDS, labels, pod_of
from tests.e2e.stateful.rules import FAMILIES, Rule


def _requirement(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, **({"values": list(values)} if values else {})}]}


_SELECTORS = [
    {"matchLabels": {"tier": "front"}},
    {"matchLabels": {"team": "red"}},
    _requirement("tier", "Exists"),
    _requirement("tier", "NotIn", "front"),
    _requirement("team", "In", "red", "ghost"),
    _requirement("debug", "DoesNotExist"),
]
_CONDITIONS = {
    "names": [["web-*", "team-*"], ["db-*", "lab-*", "shop"], ["*-?"]],
    "namespaces": [["team-*"], ["team-*", "shop"], ["team-a", "lab-*"]],
    "selector": _SELECTORS,
    "namespaceSelector": _SELECTORS,
}
_NARROWINGS = [{"containers": ["sidecar"]}, {"containers": ["debug-*"]}, {"images": ["bad.example/app:1"]}]


def _conditions(rng, count):
    return {field: rng.choice(_CONDITIONS[field]) for field in rng.sample(list(_CONDITIONS), count)}


def _selects(selector, found):
    def meets(key, operator, values=()):
        present = found.get(key) in values if values else key in found
        return present == (operator in ("In", "Exists"))

    pairs = selector.get("matchLabels", {}).items()
    return pairs <= found.items() and all(meets(**each) for each in selector.get("matchExpressions", ()))


def _holds(block, obj, namespace, *, by_pod=False):
    """Whether the conditions of a `match` or `exclude` hold for an object in a Namespace."""
    return (
        any(fnmatchcase(obj["metadata"]["name"], glob) for glob in block.get("names", ["*"]))
        and any(fnmatchcase(namespace["metadata"]["name"], glob) for glob in block.get("namespaces", ["*"]))
        and _selects(block.get("selector", {}), labels(pod_of(obj) if by_pod else obj))
        and _selects(block.get("namespaceSelector", {}), labels(namespace))
    )


class Policy(NamedTuple):
    name: str
    rule: Rule
    #: The kind that it was drawn for. With `Workload` or `*` it matches others too.
    kind: str
    spec: dict
    #: The `match` of each of its exceptions.
    exceptions: list[dict]

    def documents(self):
        def document(kind, name, spec):
            return {"apiVersion": "admit.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}

        yield document("Policy", self.name, self.spec)
        for number, match in enumerate(self.exceptions):
            spec = {"policies": [self.name], "match": match, "reason": "generated"}
            yield document("PolicyException", f"{self.name}-{number}", spec)

    def mentions(self, text):
        return text in json.dumps([self.spec, self.exceptions])

    def forbids(self, old, new, namespace):
        """For a rule on `oldObject`: whether this write must be denied."""
        if new["kind"] != self.kind or (old is None and self.rule.updates_only):
            return False
        return (
            _holds(self.spec["match"], new, namespace)
            and not any(_holds(block, new, namespace) for block in self.spec.get("exclude", ()))
            # An exception selects a controller by its pods' labels, so that it can cover both.
            and not any(_holds(block, new, namespace, by_pod=True) for block in self.exceptions)
            and self._action(new, namespace) == "Deny"
            and self.rule.forbids(old, new)
        )

    def _action(self, obj, namespace):
        chosen = next((each for each in self.spec.get("overrides", ()) if _holds(each["match"], obj, namespace)), {})
        return chosen.get("action") or self.spec.get("action", "Deny")


def _staging(rng, rule):
    """An action, and overrides that make the policy stricter or milder for some objects."""
    overrides = []
    for _ in range(rng.choice([1, 2])):
        # Half of them test labels, which a write can change.
        match = rng.choice([{"selector": rng.choice(_SELECTORS)}, _conditions(rng, 1)])
        changes = [{"action": "Deny"}, {"action": "Deny"}, {"action": "Warn"}]
        if rule.other_params:
            changes += [{"params": rule.other_params}, {"action": "Deny", "params": rule.other_params}] * 2
        overrides.append({"match": match, **rng.choice(changes)})
    return {"action": rng.choice(["Deny", "Deny", "Warn", "Audit"]), "overrides": overrides}


def _policy(rng, number, rule, kind):
    match = {"kinds": rng.choice(rule.kinds[kind]), **_conditions(rng, rng.choice([0, 0, 1, 1, 2]))}
    if len(rule.kinds) == len(KINDS) and not rule.forbids and rng.random() < 0.04:
        # Seldom, since audit then lists every kind, and away from the objects that the cluster itself keeps.
        match |= {"kinds": ["*"], "namespaces": rng.choice(_CONDITIONS["namespaces"])}
    if rule.updates_only:
        match["operations"] = ["UPDATE"]
    spec = {"match": match, **(rule.spec or {}), "rules": [{"name": "rule", **rule.body}]}
    if rng.random() < 0.15:
        spec["exclude"] = [_conditions(rng, rng.choice([1, 2]))]
    if rng.random() < 0.1:
        spec["existingViolations"] = "Deny"
    if rng.random() < 0.4:
        spec |= _staging(rng, rule)
    exceptions = [_conditions(rng, rng.choice([1, 2])) for _ in range(rng.choice([0, 0, 0, 0, 1, 2]))]
    if rule.body.get("forEach", "").startswith("c in"):
        exceptions = [match | rng.choice([{}, *_NARROWINGS]) for match in exceptions]
    return Policy(f"p{number}-{rule.name}", rule, kind, spec, exceptions)


def random_policies(rng, kinds):
    """Several policies for each kind, by name."""
    policies = []
    for kind in kinds:
        for family in FAMILIES:
            if suitable := [rule for rule in family if kind.name in rule.kinds]:
                policies.append(_policy(rng, len(policies), rng.choice(suitable), kind.name))
    return {policy.name: policy for policy in policies}
