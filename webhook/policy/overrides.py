"""A policy's `overrides`: which one a request gets, and rules that follow it."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct, structs, to_builtins

from webhook.base.memo import memoize
from webhook.engine.overrides import strictest
from webhook.engine.request import Request
from webhook.engine.rule import ACTIONS, Action, Check, Finding, Override, RequestTest, Rule
from webhook.policy.findings.build import Reporter
from webhook.policy.match import CompiledMatch
from webhook.policy.model import OverrideSpec
from webhook.policy.names import Names
from webhook.policy.rule import ParsedRule


class CompiledOverride(Struct, eq=False):
    spec: OverrideSpec
    match: CompiledMatch
    #: The part of `match` that tests the namespace.
    by_namespace: CompiledMatch
    #: The policy's names, with this override's params.
    names: Names


class Choice(Struct):
    """The overrides that a request may get."""

    #: Their positions. One past the last stands for none of them.
    positions: list[int]
    #: If there are several, why the request does not settle it.
    doubt: Exception | None = None


class Overrides:
    """The overrides of one policy, in order."""

    def __init__(self, members: Sequence[CompiledOverride]) -> None:
        self.members = members
        self._for_target = memoize(
            lambda target: [
                (position, each.match.scope.applies)
                for position, each in enumerate(members)
                if each.match.scope.selects(target)
            ],
            256,
        )

    def choose(self, request: Request) -> Choice:
        """The first override that matches, after any earlier ones whose match cannot be evaluated."""
        choice: Choice | None = request.memo.get(self)
        if choice is None:
            choice, last = Choice([]), len(self.members)
            for position, applies in self._for_target(request.target):
                try:
                    if applies is None or applies(request):
                        last = position
                        break
                except Exception as error:
                    choice.positions.append(position)
                    choice.doubt = choice.doubt or error
            choice.positions.append(last)
            request.memo[self] = choice
        return choice

    def for_rule(self, own_action: bool) -> tuple[Override, ...]:
        """`Rule.overrides`. A rule with its own action keeps that."""
        return tuple(
            Override(to_builtins(spec.match), None if own_action else spec.action, spec.params, spec.mutate)
            for spec in (each.spec for each in self.members)
        )

    def mutation_test(self, usual: bool) -> RequestTest | None:
        """`Rule.mutates` for a policy whose own `mutate` is `usual`. In doubt, a request is left alone."""
        settings = [*(usual if each.spec.mutate is None else each.spec.mutate for each in self.members), usual]
        if all(settings):
            return lambda request: True
        if any(settings):
            return lambda request: all(settings[position] for position in self.choose(request).positions)
        return None

    def in_namespace(self, request: Request) -> Iterator[int]:
        """The positions, as in a `Choice`, that any request in this one's namespace can get."""
        for position, each in enumerate(self.members):
            if (applies := each.by_namespace.scope.applies) is None or applies(request):
                yield position
                if each.spec.match == each.spec.match.of_namespaces():
                    return
        yield len(self.members)


class Variant(Struct, eq=False):
    """A rule as compiled for one set of params."""

    parsed: ParsedRule
    check: Check
    check_partial: Check
    reporter: Reporter


def follow_overrides(rule: Rule, overrides: Overrides, variants: Sequence[Variant]) -> None:
    """Make a rule follow its policy's overrides. `variants` has an entry for each, and then one for none of them."""
    actions = [*(each.action or rule.action for each in rule.overrides), rule.action]
    staged = _StagedRule(overrides, variants, actions)
    rule.check, rule.check_partial = staged.check(partial_input=False), staged.check(partial_input=True)
    rule.explain = staged.explain
    if len(set(actions)) > 1:
        rule.action_for = staged.strictest_action
        rule.namespace_actions = lambda request: [actions[position] for position in overrides.in_namespace(request)]


class _StagedRule:
    """A rule's variant and action at each position of a `Choice`."""

    def __init__(self, overrides: Overrides, variants: Sequence[Variant], actions: Sequence[Action]) -> None:
        self._choose, self._variants, self._actions = overrides.choose, variants, actions

    def check(self, partial_input: bool) -> Check:
        checks = [each.check_partial if partial_input else each.check for each in self._variants]
        return partial(self._check_first, checks[0]) if len(set(checks)) == 1 else partial(self._choose_first, checks)

    def strictest_action(self, request: Request) -> Action:
        return strictest(self._actions[position] for position in self._choose(request).positions)

    def explain(self, request: Request, finding: Finding) -> Sequence[tuple[str, str]]:
        variant, *others = {self._variants[position] for position in self._choose(request).positions}
        return [] if others else variant.reporter.explain(request, finding)

    def _check_first(self, check: Check, request: Request) -> Sequence[Finding] | None:
        """Where only the action varies, a pass needs no override, and so no look-up of the namespace."""
        try:
            findings = check(request)
        except Exception:
            choice = self._choose(request)
            if choice.doubt and len({self._actions[position] for position in choice.positions}) > 1:
                raise choice.doubt from None
            raise
        if not findings or findings[0].result == "skip":
            return findings
        choice = self._choose(request)
        return self._settle(choice, [findings] * len(choice.positions))

    def _choose_first(self, checks: Sequence[Check], request: Request) -> Sequence[Finding] | None:
        choice = self._choose(request)
        if choice.doubt is None:
            findings = checks[choice.positions[0]](request)
            return findings and self._settle(choice, [findings])
        try:
            by_check = {check: check(request) for check in dict.fromkeys(checks[each] for each in choice.positions)}
        except Exception:
            raise choice.doubt from None
        return self._settle(choice, [by_check[checks[position]] for position in choice.positions])

    def _settle(self, choice: Choice, outcomes: Sequence[Sequence[Finding] | None]) -> Sequence[Finding] | None:
        """One outcome from those at each position. A finding is certain only if it is the same at them all."""
        found = [
            [structs.replace(each, action=self._actions[position]) for each in findings or () if each.result != "skip"]
            for position, findings in zip(choice.positions, outcomes, strict=True)
        ]
        if not any(found):
            return None if None in outcomes else outcomes[0]
        if choice.doubt is None:
            return found[0]
        certain = set.intersection(*({_verdict(each) for each in findings} for findings in found))
        settled: list[Finding] = []
        earlier: set[object] = set()
        # The strictest come first, so that a doubt can never soften a verdict.
        for findings in sorted(filter(None, found), key=lambda each: ACTIONS.index(each[0].action)):
            fresh = [each for each in findings if (each.item, each.path) not in earlier]
            settled += [
                each if _verdict(each) in certain else each.unmatched("an override", choice.doubt) for each in fresh
            ]
            earlier.update((each.item, each.path) for each in findings)
        return settled


def _verdict(finding: Finding) -> tuple[object, ...]:
    return finding.result, finding.action, finding.item, finding.path
