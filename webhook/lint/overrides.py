"""Checks of a policy's overrides: those that no request can reach, and actions that no rule takes."""

from collections.abc import Iterator, Sequence

from webhook.base.errors import Problem
from webhook.engine.rule import Scope
from webhook.kube.glob import glob_match, globs_meet
from webhook.kube.selectors import LabelSelector, Requirement
from webhook.lint.notes import noted
from webhook.policy.compile import CompiledPolicy
from webhook.policy.model import Match


def check_overrides(policy: CompiledPolicy) -> Iterator[Problem]:
    """The notes on the overrides that the policy's own document lists."""
    definition = policy.definition
    spec, place = definition.layers[-1]
    # An override of a set is meant for those of its members that it fits.
    in_set = "/" in definition.name
    for index, override in enumerate(spec.overrides):
        at, reason, help = place.at("overrides", index), "", ""
        earlier = (number for number in range(index) if _covers(spec.overrides[number].match, override.match))
        if (number := next(earlier, None)) is not None:
            reason, help = (
                f"overrides[{number}] matches all that it does",
                "the first match wins, so put this one first",
            )
        elif in_set:
            continue
        elif any(_covers(each, override.match) for each, _ in definition.excludes):
            reason = '"exclude" leaves out all that it matches'
        elif not _scopes_meet(policy.rules[0][0].scope, policy.overrides.members[index].match.scope):
            reason = "the policy matches none of its kinds and operations"
        elif _disjoint(definition.spec.match or Match(), override.match):
            reason = 'the policy\'s "match" leaves out all that it matches'
        if reason:
            problem = at.at("match").problem(f"this override never applies: {reason}", help, key=True)
            yield noted(problem, "never-matches", "warning")
        elif override.action and all(rule.action for rule in definition.spec.rules):
            problem = at.at("action").problem("every rule has its own action, which an override leaves alone", key=True)
            yield noted(problem, "unused", "warning", "action")


def _covers(wide: Match, narrow: Match) -> bool:
    """Whether `wide` surely takes in every request that `narrow` does."""
    every_kind = not wide.kinds or wide.kinds == ["*/*"] or (wide.kinds == ["*"] and not _names_subresources(narrow))
    # With `Workload` or without, a selector tests other labels.
    same_labels = not wide.selector or wide.kinds == narrow.kinds
    requesters = not (wide.users or wide.groups) or (
        bool(narrow.users or narrow.groups)
        and _among(narrow.users or (), wide.users or ())
        and _among(narrow.groups or (), wide.groups or ())
    )
    lists = (wide.operations, narrow.operations), (wide.names, narrow.names), (wide.namespaces, narrow.namespaces)
    return (
        (every_kind or set(narrow.kinds or ["*/*"]) <= set(wide.kinds or ()))
        and same_labels
        and requesters
        and all(not globs or (texts and _among(texts, globs)) for globs, texts in lists)
        and _implies(narrow.selector, wide.selector)
        and _implies(narrow.namespace_selector, wide.namespace_selector)
    )


def _names_subresources(match: Match) -> bool:
    return any("/" in kind for kind in match.kinds or ())


def _among(texts: Sequence[str], globs: Sequence[str]) -> bool:
    """Whether the globs match all that the texts, which may be globs too, do."""
    return all(
        any(text == glob or (not ("?" in glob and "*" in text) and glob_match(glob, text)) for glob in globs)
        for text in texts
    )


def _implies(narrow: LabelSelector | None, wide: LabelSelector | None) -> bool:
    if wide is None or narrow is None:
        return wide is None
    return all(any(_follows(had, wanted) for had in narrow.requirements()) for wanted in wide.requirements())


def _follows(had: Requirement, wanted: Requirement) -> bool:
    """Whether labels that meet one requirement must meet another."""
    values, wanted_values = set(had[2]), set(wanted[2])
    return had[0] == wanted[0] and {
        ("In", "In"): values <= wanted_values,
        ("In", "NotIn"): values.isdisjoint(wanted_values),
        ("In", "Exists"): True,
        ("NotIn", "NotIn"): values >= wanted_values,
        ("DoesNotExist", "NotIn"): True,
    }.get((had[1], wanted[1]), had[1] == wanted[1])


def _disjoint(one: Match, other: Match) -> bool:
    """Whether names, namespaces or the namespace's labels surely keep any request from meeting both."""
    for first, second in (one.names, other.names), (one.namespaces, other.namespaces):
        if first and second and not any(globs_meet(a, b) for a in first for b in second):
            return True
    if not (one.namespace_selector and other.namespace_selector):
        return False
    opposite = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}
    return any(
        _follows(had, (key, opposite[operator], values))
        for had in one.namespace_selector.requirements()
        for key, operator, values in other.namespace_selector.requirements()
    )


def _scopes_meet(one: Scope, other: Scope) -> bool:
    shared = one.operations & other.operations
    return bool(shared) and any(a.shared_with(b) for a in one.kinds for b in other.kinds)
