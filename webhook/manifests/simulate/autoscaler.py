"""A HorizontalPodAutoscaler between autoscaling/v1 and v2, as the API server converts it.

v1 has a field only for a target of CPU utilization. It keeps all else of v2 as JSON in annotations, which take effect
when they are sent.
"""

import json
from collections.abc import Callable
from typing import Final

from webhook.base.data import JSON, OTHER_KEYS, Object, Unknown, dig, find_unknown
from webhook.engine.lookups import UnknownError
from webhook.kube.schema.decode import SchemaProblem, conform
from webhook.manifests.simulate.filling import maps_in, section

V1, V2 = "autoscaling/v1", "autoscaling/v2"
_PREFIX: Final = "autoscaling.alpha.kubernetes.io/"
_ANNOTATIONS: Final = tuple(_PREFIX + name for name in ("metrics", "behavior", "current-metrics", "conditions"))
_METRICS, _BEHAVIOR, _CURRENT, _CONDITIONS = _ANNOTATIONS
_TARGET_CPU, _CURRENT_CPU = "targetCPUUtilizationPercentage", "currentCPUUtilizationPercentage"
_DEFAULT_CPU: Final = 80

_RESOURCE: Final = {
    "name": "name",
    "{}AverageUtilization": "{}.averageUtilization",
    "{}AverageValue": "{}.averageValue",
}
#: For each source of a metric: its fields in v1, in order, and where v2 has them. `{}` is `target` or `current`.
_SOURCES: Final = {
    "object": {
        "target": "describedObject",
        "metricName": "metric.name",
        "{}Value": "{}.value",
        "selector": "metric.selector",
        "averageValue": "{}.averageValue",
    },
    "pods": {"metricName": "metric.name", "{}AverageValue": "{}.averageValue", "selector": "metric.selector"},
    "resource": _RESOURCE,
    "containerResource": {**_RESOURCE, "container": "container"},
    "external": {
        "metricName": "metric.name",
        "metricSelector": "metric.selector",
        "{}Value": "{}.value",
        "{}AverageValue": "{}.averageValue",
    },
}
#: The quantities that v1 cannot leave out, and so has as zero.
_REQUIRED: Final = {
    "object": ("targetValue", "currentValue"),
    "pods": ("targetAverageValue", "currentAverageValue"),
    "resource": ("currentAverageValue",),
    "containerResource": ("currentAverageValue",),
    "external": ("currentValue",),
}
_DIRECTIONS: Final = ("scaleUp", "scaleDown")
_RULE_FIELDS: Final = ("stabilizationWindowSeconds", "selectPolicy", "policies", "tolerance")
_POLICY_FIELDS: Final = ("type", "value", "periodSeconds")
_CONDITION_FIELDS: Final = ("type", "status", "lastTransitionTime", "reason", "message")


def default_autoscaler(value: Object) -> None:
    """Fill in the defaults of a v2 autoscaler that depend on other fields. `to_v2` does so for one sent as v1."""
    spec = section(value, "spec")
    if value["apiVersion"] != V2:
        return
    if dig(spec, ("metrics",)) is None:
        spec["metrics"] = [_cpu_target(_DEFAULT_CPU)]
    behavior = dig(spec, ("behavior",))
    if type(behavior) is dict and OTHER_KEYS not in behavior:
        percent = {"type": "Percent", "value": 100, "periodSeconds": 15}
        pods = {"type": "Pods", "value": 4, "periodSeconds": 15}
        scale_up: Object = {"stabilizationWindowSeconds": 0, "policies": [pods, percent]}
        for key, default in zip(_DIRECTIONS, (scale_up, {"policies": [percent]}), strict=True):
            if type(rules := behavior.get(key, {})) is dict and OTHER_KEYS not in rules:
                behavior[key] = {"selectPolicy": "Max", **default, **rules}


def to_v2(value: Object) -> Object:
    """An autoscaler of either version as v2. Raises `UnknownError` for an annotation that cannot be read."""
    result = _copy(value, V2)
    if value["apiVersion"] == V2:
        return result
    spec, status = section(result, "spec"), section(result, "status")
    cpu, current_cpu = dig(spec, (_TARGET_CPU,)), status.pop(_CURRENT_CPU, None)
    spec.pop(_TARGET_CPU, None)
    metrics = _read(value, _METRICS, lambda items: _checked("metrics", [_widen(each, "target") for each in items]))
    if unknown := find_unknown([cpu, metrics]):
        spec["metrics"] = unknown
    else:
        for_cpu = [] if cpu is None else [_cpu_target(cpu)]
        spec["metrics"] = [*(metrics or ()), *for_cpu] or [_cpu_target(_DEFAULT_CPU)]
    _set(spec, "behavior", _read(value, _BEHAVIOR, _behavior))
    if current_cpu is not None:
        resource = {"name": "cpu", "current": {"averageUtilization": current_cpu}}
        status["currentMetrics"] = [{"type": "Resource", "resource": resource}]
    _set(status, "currentMetrics", _read(value, _CURRENT, lambda items: [_widen(each, "current") for each in items]))
    _set(status, "conditions", _read(value, _CONDITIONS, list))
    return result


def to_v1(value: Object) -> Object:
    """An autoscaler that `to_v2` returned, as v1."""
    result = _copy(value, V1)
    spec, status = section(result, "spec"), section(result, "status")
    paths = [("spec", "metrics"), ("spec", "behavior"), ("status", "currentMetrics"), ("status", "conditions")]
    metrics, behavior, current, conditions = (dig(value, path) for path in paths)
    for part, key in paths:
        section(result, part).pop(key, None)
    if unknown := find_unknown(metrics):
        spec[_TARGET_CPU] = metrics = unknown
    else:
        _set(spec, _TARGET_CPU, next(filter(None, (_cpu_of(each, "target") for each in metrics or ())), None))
        metrics = [each for each in metrics or () if _cpu_of(each, "target") is None]
    for each in current if type(current) is list else ():
        _set(status, _CURRENT_CPU, _cpu_of(each, "current"))
    _write(result, _METRICS, metrics, lambda items: [_narrow(each, "target") for each in items])
    _write(result, _CURRENT, current, lambda items: [_narrow(each, "current") for each in items])
    _write(result, _BEHAVIOR, behavior, _go_behavior)
    _write(result, _CONDITIONS, conditions, lambda items: [_pick(each, _CONDITION_FIELDS) for each in items])
    return result


def _copy(value: Object, api_version: str) -> Object:
    """A copy, deep enough for conversion to write to, without the annotations that stand for fields."""
    result = {key: dict(part) if type(part) is dict else part for key, part in value.items()}
    metadata = section(result, "metadata")
    if type(annotations := metadata.get("annotations")) is dict:
        del metadata["annotations"]
        _set(metadata, "annotations", {k: v for k, v in annotations.items() if k not in _ANNOTATIONS} or None)
    return result | {"apiVersion": api_version}


def _set(holder: Object, key: str, value: JSON) -> None:
    if value is not None:
        holder[key] = value


def _cpu_target(percent: int) -> Object:
    target = {"type": "Utilization", "averageUtilization": percent}
    return {"type": "Resource", "resource": {"name": "cpu", "target": target}}


def _cpu_of(metric: JSON, side: str) -> JSON:
    is_cpu = dig(metric, ("type",)) == "Resource" and dig(metric, ("resource", "name")) == "cpu"
    return dig(metric, ("resource", side, "averageUtilization")) if is_cpu else None


def _read(value: Object, annotation: str, convert: Callable[[JSON], JSON]) -> JSON:
    """The field of v2 that a v1 autoscaler keeps in an annotation."""
    text = dig(value, ("metadata", "annotations", annotation))
    if text is None or type(text) is Unknown:
        return text
    try:
        return convert(json.loads(text, object_pairs_hook=_without_repeats))
    except json.JSONDecodeError:
        return None  # The API server ignores it too.
    except (ValueError, TypeError, AttributeError, RecursionError):
        hint = f"correct it, or write the object as {V2}"
        raise UnknownError(f"the meaning of the annotation {annotation}", hint) from None


def _write(result: Object, annotation: str, field: JSON, convert: Callable[[JSON], JSON]) -> None:
    metadata = section(result, "metadata")
    if field and type(field) in (list, dict, Unknown) and type(own := dig(metadata, ("annotations",)) or {}) is dict:
        text = find_unknown(field) or json.dumps(convert(field), separators=(",", ":"), ensure_ascii=False)
        metadata["annotations"] = own | {annotation: text}


def _without_repeats(pairs: list[tuple[str, JSON]]) -> Object:
    """Refuse a map with a repeated key, whose values Go would merge."""
    if len({key.casefold() for key, _ in pairs}) < len(pairs):
        raise ValueError("a key is repeated")
    return dict(pairs)


def _field(holder: Object, name: str) -> JSON:
    """The value of a field, whose name Go matches without regard to case."""
    return next((value for key, value in holder.items() if key.casefold() == name.casefold()), None)


def _pick(holder: JSON, names: tuple[str, ...]) -> Object:
    found = {name: _field(holder, name) for name in names} if type(holder) is dict else {}
    return {name: value for name, value in found.items() if value is not None}


def _checked(key: str, value: JSON) -> JSON:
    """A field of the spec as the API server would decode it."""
    problems: list[SchemaProblem] = []
    decoded = conform({"apiVersion": V2, "kind": "HorizontalPodAutoscaler", "spec": {key: value}}, problems)
    if problems:
        raise ValueError(problems[0].message)
    return decoded["spec"].get(key)


def _widen(metric: Object, side: str) -> Object:
    """A metric of v1 as one of v2."""
    result = {"type": _field(metric, "type")}
    for source, fields in _SOURCES.items():
        if (written := _field(metric, source)) is None:
            continue
        wide = result[source] = {side: {}}
        for narrow, path in fields.items():
            name, (*parents, key) = narrow.format(side), path.format(side).split(".")
            found = _field(written, name)
            if found is None and name in _REQUIRED[source]:
                found = "0"
            _set(wide.setdefault(parents[0], {}) if parents else wide, key, found)
        if side == "target":
            wide[side]["type"] = _target_type(source, wide[side])
    return result


def _target_type(source: str, amounts: Object) -> str:
    if "averageUtilization" in amounts:
        return "Utilization"
    # The metric of an object has a value in any case.
    by_value = "value" in amounts and (source == "external" or "averageValue" not in amounts)
    return "Value" if by_value else "AverageValue"


def _narrow(metric: JSON, side: str) -> Object:
    """A metric of v2 as one of v1."""
    result = {"type": dig(metric, ("type",))}
    for source, fields in _SOURCES.items():
        if (wide := dig(metric, (source,))) is None:
            continue
        narrow = result[source] = {}
        for template, path in fields.items():
            name, found = template.format(side), dig(wide, path.format(side).split("."))
            if path == "describedObject":
                found = _pick(found, ("kind", "name", "apiVersion"))
            elif path == "metric.selector" and type(found) is dict:
                found = _in_order(found)
            _set(narrow, name, "0" if found is None and name in _REQUIRED[source] else found)
    return result


def _in_order(selector: Object) -> Object:
    """A label selector with its keys as Go writes them."""
    labels = dict(sorted(section(selector, "matchLabels").items()))
    expressions = [_pick(each, ("key", "operator", "values")) for each in maps_in(selector, "matchExpressions")]
    return {key: value for key, value in (("matchLabels", labels), ("matchExpressions", expressions)) if value}


def _behavior(written: Object) -> JSON:
    behavior = {}
    for direction in _DIRECTIONS:
        if (rules := _field(written, direction)) is not None:
            if type(rules) is not dict:
                raise ValueError(f"{direction} is not a map")
            behavior[direction] = picked = _pick(rules, _RULE_FIELDS)
            picked["policies"] = [_pick(each, _POLICY_FIELDS) for each in picked.get("policies", ())]
    checked = _checked("behavior", behavior)
    for direction, rules in behavior.items():
        if "selectPolicy" not in rules:
            # The defaults of v2 do not apply to what was sent as v1.
            del checked[direction]["selectPolicy"]
    return checked or None


def _go_behavior(behavior: Object) -> Object:
    """`behavior` as its annotation holds it: with every field, under the field's name in Go."""

    def named(holder: JSON, names: tuple[str, ...]) -> JSON:
        return holder and {name[0].upper() + name[1:]: holder.get(name) for name in names}

    result: Object = named(behavior, _DIRECTIONS)
    for direction, rules in result.items():
        if rules:
            policies = [named(each, _POLICY_FIELDS) for each in rules.get("policies", ())]
            result[direction] = named(rules | {"policies": policies or None}, _RULE_FIELDS)
    return result
