"""What a rule's overrides come to in one namespace, in either policy format."""

from collections.abc import Iterable

from webhook.engine.lookups import Lookups
from webhook.engine.request import Request
from webhook.engine.rule import ACTIONS, Action, Rule
from webhook.engine.target import Target


def strictest(actions: Iterable[Action]) -> Action:
    return min(actions, key=ACTIONS.index)


def actions_in(rule: Rule, namespace: str, lookups: Lookups) -> list[Action]:
    """The actions that a rule's failures can have in a namespace, strictest first. Raises what `lookups` raises.

    There are several where an override takes in only some of the namespace's objects.
    """
    if rule.namespace_actions is None:
        return [rule.action]
    request = Request(Target.of("v1", "Pod"), {"metadata": {"namespace": namespace}}, None, namespace, "", lookups)
    return sorted(set(rule.namespace_actions(request)), key=ACTIONS.index)
