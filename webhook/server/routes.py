"""Which rules decide a review, by its kind and by the webhook entry that delivered it.

The API server converts an object to the version that an entry registered, but an entry gets only one version of each
write. So a kind that rules read in several versions has an entry for each, and every write of it reaches them all.
The path tells them apart: /validate/v1/any.v1.v2 delivers v1, beside one entry for v2 and one for `any`, the version
that was sent. A rule is left to another entry only if the path names it, so no rule is skipped on the word of a
watch that may be behind.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Final

from msgspec import structs

from webhook.engine.lookups import UnknownError
from webhook.engine.plan import Plan, guarded
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.rule import Rule
from webhook.engine.target import Target
from webhook.kube.kinds import EVENT_GROUPS, groups_of

PATH: Final = "/validate"
MUTATE_PATH: Final = "/mutate"
_SUFFIX: Final = r"(/[a-z0-9-]{1,63}/[a-z0-9.-]{1,253})?"
is_review_path: Final = re.compile(PATH + _SUFFIX).fullmatch
AS_SENT: Final = "any"


def is_mutate_path(path: str) -> bool:
    return re.fullmatch(MUTATE_PATH + _SUFFIX, path) is not None


def view(group: str, version: str) -> str:
    """The name that a path gives to a view: one group and version in which a stored object can be read."""
    if version == "*":
        return AS_SENT
    return f"events-{version}" if group == EVENT_GROUPS[1] else version


def suffix(own: str, views: Iterable[str]) -> str:
    """What follows `PATH` or `MUTATE_PATH` for the entry that delivers one of a kind's views."""
    return f"/{own}/{'.'.join(sorted(views))}"


def plan_for(policies: PolicySet, path: str, target: Target, sent: Target) -> Plan:
    """The rules for a review of `target`, which the client sent as `sent`."""
    own, _, names = path[1:].partition("/")[2].partition("/")
    views = names.split(".")
    if own not in views:
        views = []
    as_sent = view(sent.group, sent.version)

    def is_ours(wanted: str) -> bool:
        entry = AS_SENT if wanted == as_sent and AS_SENT in views else wanted
        return entry == own or entry not in views

    ours = {rule for wanted, rule in _views(policies, sent if own else target) if is_ours(wanted)}
    rules = [rule for rule in policies.rules if rule in ours]
    plan = PolicySet(rules, policies.exception_index).plan(target)
    strays = [rule for rule in rules if rule not in plan.rules]
    steps = [(rule, guarded(rule, _unreadable)) for rule in strays]
    return structs.replace(plan, rules=(*plan.rules, *strays), steps=(*plan.steps, *steps))


def _unreadable(request: Request) -> None:
    """The check of a rule that cannot read the object as it came, such as a core Event sent to events.k8s.io."""
    hint = f"it came as {request.target.api_version}: the webhook's rules must name the rule's own group and version"
    raise UnknownError("the object in the form that the rule reads", hint)


def _views(policies: PolicySet, sent: Target) -> Iterator[tuple[str, Rule]]:
    """Each rule that applies to a write, with the view that it reads."""
    for version, plan in policies.plans(sent).items():
        yield from ((view(sent.group, version), rule) for rule in plan.rules)
    direct = policies.plan(sent).rules
    for group in groups_of(sent.group, sent.resource):
        rules = policies.plan(structs.replace(sent, group=group)).rules
        yield from ((view(group, sent.version), rule) for rule in rules if rule not in direct)
