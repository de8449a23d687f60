"""Checks a partial request against a rule, by interpreting the loops that `codegen` generates for a whole one.

Throughout, `doubt` is an unknown on which it depends whether this point is reached at all, such as a `when` that
the input does not settle. Under a doubt, a failure or an error is only `unknown`.
"""

from collections.abc import Callable, Sequence

from webhook.base.data import JSON, Unknown
from webhook.engine.request import Request
from webhook.engine.rule import Finding
from webhook.expr.errors import DATA_ERRORS
from webhook.expr.partial import note_risk, truth, with_risk
from webhook.expr.tree import Node
from webhook.policy.evaluator import Bindings
from webhook.policy.findings.build import Reporter
from webhook.policy.rule import Guard, ParsedRule


def check_partial(rule: ParsedRule, reporter: Reporter, request: Request) -> Sequence[Finding] | None:
    run = _Run(rule, reporter, request)
    false_guard = run.visit((), None)
    return reporter.skipped(false_guard.expression) if false_guard else run.found or None


class _Run:
    def __init__(self, rule: ParsedRule, reporter: Reporter, request: Request) -> None:
        self._rule, self._reporter, self._request = rule, reporter, request
        self.found: list[Finding] = []

    def visit(self, bindings: Bindings, doubt: Unknown | None) -> Guard | None:
        """Run the rule for these loop items. Returns the `when` that was false for them, if one was."""
        earlier = len(self.found)
        false_guard, risk = with_risk(self._descend, bindings, doubt)
        if risk is None or len(self.found) > earlier:
            return false_guard
        # It would pass or be skipped, but an unknown could have made it raise.
        self.found.append(self._reporter.unknown(self._request, 0, bindings, risk))
        return None

    def _descend(self, bindings: Bindings, doubt: Unknown | None) -> Guard | None:
        rule, depth = self._rule, len(bindings)
        innermost = depth == len(rule.loops)
        for guard in (each for each in rule.guards if each.depth == depth):
            try:
                holds = self._test(guard.expression.tree, bindings, doubt)
            except DATA_ERRORS as error:
                if not (innermost and bindings):
                    raise
                self.found += self._reporter.failed(self._request, 0, bindings, error)
                return guard
            if holds is False:
                return guard
            doubt = doubt or _if_unknown(holds)
        if innermost:
            self._assert(bindings, doubt)
            return None
        items = self._evaluate(rule.evaluator.items, rule.loops[depth].source.tree, bindings, doubt)
        for item in [items] if type(items) is Unknown else items:
            self._request.spend(1)
            # An item that shows nothing but unknowns may not be there at all.
            there = truth(item) if type(item) in (dict, list) else item
            self.visit((*bindings, item), doubt or _if_unknown(there))
        return None

    def _assert(self, bindings: Bindings, doubt: Unknown | None) -> None:
        """Report each conjunct that is surely false, and the first one that the input does not settle."""
        unsettled, cause = 0, None
        for index, conjunct in enumerate(self._rule.conjuncts):
            try:
                holds = self._test(conjunct.node, bindings, doubt or cause)
            except DATA_ERRORS as error:
                self.found += self._reporter.failed(self._request, index, bindings, error)
                return
            if holds is False and doubt is None:
                self.found += self._reporter.failed(self._request, index, bindings)
                if not conjunct.offenders:
                    return
            elif holds is not True and cause is None:
                unsettled, cause = index, _if_unknown(holds) or doubt
        if cause:
            finding = self._reporter.unknown(self._request, unsettled, bindings, cause)
            if not self.found or (finding.message, finding.item) != (self.found[-1].message, self.found[-1].item):
                self.found.append(finding)

    def _test(self, node: Node, bindings: Bindings, doubt: Unknown | None) -> bool | Unknown:
        return truth(self._evaluate(self._rule.evaluator.value, node, bindings, doubt))

    def _evaluate(self, how: Callable[..., JSON], node: Node, bindings: Bindings, doubt: Unknown | None) -> JSON:
        try:
            return how(self._request, node, bindings)
        except DATA_ERRORS:
            if doubt is None:
                raise
            note_risk(doubt)
            return doubt


def _if_unknown(value: JSON) -> Unknown | None:
    return value if type(value) is Unknown else None
