"""The rules that Kyverno derives from a Pod rule for the controllers that make Pods."""

import json
from collections.abc import Iterator, Sequence
from typing import Final, TypeVar

from msgspec import convert, structs

from webhook.base.data import JSON, Object, Path, dig
from webhook.documents.place import Place
from webhook.kube.workloads import POD_PATHS
from webhook.kyverno import model
from webhook.kyverno.match import parse_kind

ANNOTATION: Final = "pod-policies.kyverno.io/autogen-controllers"
_CONTROLLERS: Final = [kind for _, kind in POD_PATHS if kind != "Pod"]
_TEMPLATE, _CRON_TEMPLATE = POD_PATHS["apps", "Deployment"], POD_PATHS["batch", "CronJob"]
_LONGEST_NAME: Final = 63
PREFIXES: Final = ("autogen-", "autogen-cronjob-")
_Rule = TypeVar("_Rule", bound=model.AnyRule)


def names_with_generated(rule: str) -> tuple[str, ...]:
    return rule, *((prefix + rule)[:_LONGEST_NAME] for prefix in PREFIXES)


def _has_pod(kinds: Sequence[str]) -> bool:
    return any((pattern := parse_kind(kind)).kind == "Pod" and not pattern.subresource for kind in kinds)


def forbids_generating(rule: Object) -> bool:
    """Whether a rule generates or applies a JSON patch, which turns autogen off even if the rule is left out."""
    loops = dig(rule, ("mutate", "foreach"))
    mutations = [rule.get("mutate"), *(loops if type(loops) is list else ())]
    return "generate" in rule or any(dig(each, ("patchesJson6902",)) for each in mutations)


def controllers_for(matches: Sequence[model.Match], annotation: JSON, place: Place) -> list[str]:
    """The kinds to generate rules for, given every `match` and `exclude` of the policy at `place`."""
    if annotation == "all":
        help = "remove the annotation to cover every controller"
        raise place.at("metadata", "annotations", ANNOTATION).error('"all" is not a list of controllers', help)
    described = [each.resources for match in matches for each in (match, *match.any, *match.all)]
    for each in described:
        if each.name or each.names or each.selector is not None or each.annotations is not None:
            return []
        if len(each.kinds) > 1 and _has_pod(each.kinds):
            return []
    if not any(kind == "Pod" or kind in _CONTROLLERS for each in described for kind in each.kinds):
        return []
    if annotation is None:
        return _CONTROLLERS
    return [] if annotation in ("none", "") else str(annotation).split(",")


def generate(rule: _Rule, raw: Object, controllers: Sequence[str]) -> Iterator[tuple[_Rule, list[str]]]:
    """Each derived rule, and the only kinds that it is for, whatever else its filters list."""
    matched, excluded = (
        [kind for each in (match, *match.any, *match.all) for kind in each.resources.kinds]
        for match in (rule.match, rule.exclude)
    )
    if rule.name.startswith("autogen-") or not _has_pod(matched) or (excluded and not _has_pod(excluded)):
        return
    if any(each.get("patchesJson6902") for each in _patch_holders(raw.get("mutate"))):
        return  # Its paths lead into a Pod. Only one in a nested foreach leaves autogen on for the other rules.
    _, plain, cron = names_with_generated(rule.name)
    others = [kind for kind in controllers if kind != "CronJob"]
    variants = [(plain, _TEMPLATE, others, False)] if others else []
    if "CronJob" in controllers:
        variants.append((cron, _CRON_TEMPLATE, ["CronJob"], True))
    for name, path, kinds, everywhere in variants:
        match, exclude = (_retargeted(each, kinds, everywhere) for each in (rule.match, rule.exclude))
        yield structs.replace(convert(_moved(raw, path), type(rule)), name=name, match=match, exclude=exclude), kinds


def _moved(raw: Object, path: Path) -> Object:
    """A copy of a Pod rule whose variables, patterns and patches reach into the pod template at `path`."""
    text = json.dumps(raw)
    for side in ("request.object.", "request.oldObject."):
        # `spec` goes first, because the new text for `metadata` holds the old text for `spec`.
        for part in ("spec", "metadata"):
            text = text.replace(side + part, side + ".".join(map(str, (*path, part))))
    rule: Object = json.loads(text)
    validate, holders = rule.get("validate", {}), list(_patch_holders(rule.get("mutate")))
    for holder in holders:
        holder.pop("order", None)  # As Kyverno does.
    for step in reversed(path):
        for holder in holders:
            if "patchStrategicMerge" in holder:
                holder["patchStrategicMerge"] = {step: holder["patchStrategicMerge"]}
        if validate.get("pattern") is not None:
            validate["pattern"] = {step: validate["pattern"]}
        if validate.get("anyPattern") is not None:
            validate["anyPattern"] = [{step: pattern} for pattern in validate["anyPattern"]]
    return rule


def _patch_holders(mutate: Object | None) -> Iterator[Object]:
    """A `mutate` and the entries of its `foreach`, at any depth."""
    if mutate:
        yield mutate
        for entry in mutate.get("foreach", ()):
            yield from _patch_holders(entry)


def _retargeted(match: model.Match, kinds: list[str], everywhere: bool) -> model.Match:
    """Put `kinds` in the filters that name Pod, or with `everywhere` in all filters."""

    def changed(each: model.Filter) -> model.Filter:
        needed = everywhere or _has_pod(each.resources.kinds)
        return structs.replace(each, resources=structs.replace(each.resources, kinds=kinds)) if needed else each

    bare = structs.replace(match.resources, kinds=kinds) if match.resources.kinds else match.resources
    return structs.replace(match, any=list(map(changed, match.any)), all=list(map(changed, match.all)), resources=bare)
