"""The rules that policies are drawn from. Each message holds the offending value, so a new value is a new finding."""

from collections.abc import Callable
from typing import NamedTuple

from tests.e2e.stateful.objects import (
    AUTOSCALER,
    BAD_IMAGES,
    DEPLOYMENT,
    GOOD_IMAGES,
    KINDS,
    NAMESPACE,
    POD,
    WIDGET,
    annotations,
    labels,
)

#: What `known-team` looks up.
TEAMS = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "teams", "namespace": "default"},
    "data": {"red": "Red", "blue": "Blue"},
}


class Rule(NamedTuple):
    name: str
    #: For each kind that it suits, the ways to write `match.kinds`.
    kinds: dict[str, list[list[str]]]
    #: The fields of the policy's one rule.
    body: dict
    #: Other fields of the policy's `spec`.
    spec: dict | None = None
    #: For a rule on `oldObject`, which audit cannot run: whether going from `old` (at first None) to `new` breaks it.
    forbids: Callable | None = None
    updates_only: bool = False
    #: What an override may set in place of its params.
    other_params: dict | None = None


def _body(assertion, offending, **more):
    return {**more, "assert": assertion, "message": f"found {{{{ to_string({offending}) }}}}"}


def _each_container(assertion, offending):
    return _body(assertion, offending, forEach="c in containers")


_ANY = {kind.name: [["Widget.example.com" if kind is WIDGET else kind.name]] for kind in KINDS}
_PODS = {POD.name: [["Pod"], ["Workload"]], DEPLOYMENT.name: [["Deployment"], ["Workload"]]}
_DEPLOYMENTS = {DEPLOYMENT.name: [["Deployment", "Deployment/scale"], ["Deployment"]]}
_WIDGETS = {
    WIDGET.name: [
        ["Widget.example.com", "Widget.example.com/scale"],
        ["Widget.v1.example.com", "Widget.v1.example.com/scale"],
        ["Widget.example.com"],
    ]
}
_V1_AUTOSCALERS = {AUTOSCALER.name: [["HorizontalPodAutoscaler"], ["HorizontalPodAutoscaler.v1.autoscaling"]]}
_V2_AUTOSCALERS = {AUTOSCALER.name: [["HorizontalPodAutoscaler"], ["HorizontalPodAutoscaler.v2.autoscaling"]]}

_TEAM, _DEBUG = "object.metadata.labels.team", "object.metadata.labels.debug"
_NAMESPACE_TEAM = "namespaceObject.metadata.labels.team"
_NAMESPACE_TICKET = "namespaceObject.metadata.annotations.ticket"
_INJECT = "object.metadata.annotations.inject"
_REPLICAS = "object.spec.replicas"
_V1_TARGET, _V2_TARGET = "object.spec.targetCPUUtilizationPercentage", "m.resource.target.averageUtilization"

_ON_METADATA = [
    Rule("no-debug-label", _ANY, _body(f"!({_DEBUG})", _DEBUG)),
    Rule("debug-lookup", _ANY, _body(f"lookup(params.ok, {_DEBUG} || 'off')", _DEBUG), {"params": {"ok": {"off": 1}}}),
    Rule(
        "debug-intersection",
        _ANY,
        _body(f"!intersection(params.banned, [{_DEBUG}])", _DEBUG),
        {"params": {"banned": ["on", "full"]}},
        other_params={"banned": ["full"]},
    ),
    Rule("has-tier", _ANY, _body("contains(keys(object.metadata.labels || `{}`), 'tier')", "'no tier'")),
    Rule("no-injection", _ANY, _body(f"!({_INJECT})", _INJECT)),
    Rule("red-front", _ANY, _body(f"{_TEAM} == 'red'", _TEAM, when="object.metadata.labels.tier == 'front'")),
    Rule(
        "known-team",
        _ANY,
        _body(f"lookup(teams.data, {_TEAM} || 'none')", _TEAM),
        {"data": [{"name": "teams", "kind": "ConfigMap", "namespace": "default", "objectName": "teams"}]},
    ),
    Rule("team-of-namespace", _ANY, _body(f"{_TEAM} == {_NAMESPACE_TEAM}", _TEAM)),
    Rule("red-namespace", _ANY, _body(f"{_NAMESPACE_TEAM} == 'red'", _NAMESPACE_TEAM)),
    Rule("namespace-ticket", {NAMESPACE.name: [["Namespace"]]}, _body(_NAMESPACE_TICKET, "'no ticket'")),
]

_ON_PODS = [
    Rule("image-prefix", _PODS, _each_container("starts_with(c.image, 'good.example/')", "c.image")),
    Rule(
        "image-lookup",
        _PODS,
        _each_container("lookup(params.allowed, c.image)", "c.image"),
        {"params": {"allowed": dict.fromkeys(GOOD_IMAGES, True)}},
    ),
    Rule(
        "image-intersection",
        _PODS,
        _each_container("!intersection(params.banned, [c.image])", "c.image"),
        {"params": {"banned": list(BAD_IMAGES)}},
        other_params={"banned": list(BAD_IMAGES)[:1]},
    ),
    Rule("unprivileged", _PODS, _each_container("!(c.securityContext.privileged)", "'privileged'")),
    Rule("no-host-pid", _PODS, _body("!(pod.spec.hostPID)", "'hostPID'")),
]

_ON_LIMITS = [
    Rule(
        "cpu-limit",
        _PODS,
        _body("quantity(c.resources.limits.cpu) <= `1`", "c.resources.limits.cpu", forEach="c in pod.spec.containers"),
    ),
]

_ON_COUNTS = [
    Rule(
        "replica-cap",
        _DEPLOYMENTS | _WIDGETS,
        _body(f"{_REPLICAS} <= params.most", _REPLICAS),
        {"params": {"most": 5}},
        other_params={"most": 2},
    ),
    Rule(
        "size-cap",
        {WIDGET.name: [["Widget.v1beta1.example.com"]]},
        _body("object.spec.size <= `5`", "object.spec.size"),
    ),
    Rule("max-replicas", _V2_AUTOSCALERS, _body("object.spec.maxReplicas <= `5`", "object.spec.maxReplicas")),
    Rule("v1-cpu-target", _V1_AUTOSCALERS, _body(f"({_V1_TARGET} || `0`) <= `80`", _V1_TARGET)),
    Rule(
        "v2-cpu-target", _V2_AUTOSCALERS, _body(f"{_V2_TARGET} <= `80`", _V2_TARGET, forEach="m in object.spec.metrics")
    ),
]


def _moves_without_ticket(old, new):
    return labels(new).get("team") != (old and labels(old).get("team")) and "ticket" not in annotations(new)


_ON_CHANGES = [
    Rule(
        "ticket-to-move",
        _ANY,
        _body("object.metadata.annotations.ticket", _TEAM, when=f"{_TEAM} != oldObject.metadata.labels.team"),
        forbids=_moves_without_ticket,
    ),
    Rule(
        "fixed-tier",
        _ANY,
        _body("object.metadata.labels.tier == oldObject.metadata.labels.tier", "object.metadata.labels.tier"),
        forbids=lambda old, new: labels(new).get("tier") != labels(old).get("tier"),
        updates_only=True,
    ),
    Rule(
        "slow-growth",
        _DEPLOYMENTS,
        _body(f"{_REPLICAS} <= add(oldObject.spec.replicas, `2`)", _REPLICAS),
        forbids=lambda old, new: new["spec"]["replicas"] > old["spec"]["replicas"] + 2,
        updates_only=True,
    ),
]

#: A kind gets a rule from each entry that suits it.
FAMILIES = (_ON_METADATA, _ON_METADATA, _ON_PODS, _ON_PODS, _ON_LIMITS, _ON_COUNTS, _ON_COUNTS, _ON_CHANGES)
POD_RULES = {rule.name for rule in _ON_PODS + _ON_LIMITS}
