"""A policy's overrides as `admit status` lists them: each once, and for a namespace only those that can apply there."""

from collections.abc import Iterator, Sequence

from msgspec import json

from webhook.base.data import Object
from webhook.engine.rule import Action, Override, Rule
from webhook.status.scope import takes_all, takes_some


def overrides_of(rules: Sequence[Rule], namespace: Object | None) -> list[Override]:
    """Those of all the rules, in order. One has no action only if it gives none to any rule."""
    alike: dict[bytes, dict[Action | None, Override]] = {}
    for rule in rules:
        for each in _reaching(rule.overrides, namespace) if namespace else rule.overrides:
            alike.setdefault(json.encode([each.match, each.params, each.mutate]), {})[each.action] = each
    return [each for group in alike.values() for each in group.values() if each.action or len(group) == 1]


def params_in(namespace: Object | None, params: Object, overrides: Sequence[Override]) -> Object:
    """The policy's params, with those of the first of `overrides` if that takes in the whole Namespace."""
    is_settled = namespace and overrides and takes_all(overrides[0].match, namespace)
    return params | overrides[0].params if is_settled else params


def mutates_in(namespace: Object | None, usual: bool, overrides: Sequence[Override]) -> bool:
    """Whether any request can get the remedies of a policy whose own `mutate` is `usual`."""
    is_settled = namespace and overrides and takes_all(overrides[-1].match, namespace)
    return (usual and not is_settled) or any(usual if each.mutate is None else each.mutate for each in overrides)


def _reaching(overrides: Sequence[Override], namespace: Object) -> Iterator[Override]:
    for each in overrides:
        if takes_some(each.match, namespace):
            yield each
            if takes_all(each.match, namespace):
                return
