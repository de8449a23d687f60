"""What the update rule compares of a failure: which item it is about, and what is wrong with that item."""

from collections.abc import Sequence
from functools import cached_property

from webhook.base.data import JSON, Path
from webhook.engine.finding import Evidence
from webhook.engine.request import Request
from webhook.engine.updates import fingerprint
from webhook.expr.partial import truth
from webhook.expr.tree import Node
from webhook.policy.findings.probe import Probe
from webhook.policy.rule import ParsedRule


class _Witnesses:
    """The witnesses of one operand of `&&`. Those that use no binding are evaluated once, however many items fail."""

    def __init__(self, rule: ParsedRule, nodes: Sequence[Node]) -> None:
        bindings = rule.bindings
        own = [node for node in nodes if any(part.type == "field" and part.value in bindings for part in node.walk())]
        self.own = Probe(rule.names, bindings, own)
        self._common = Probe(rule.names, (), [node for node in nodes if node not in own])

    def fingerprint(self, request: Request, bindings: tuple[JSON, ...], about: list[JSON]) -> bytes:
        if self not in request.memo:
            request.memo[self] = fingerprint(request, [*self._common.values(request, ())])
        return fingerprint(request, [*about, request.memo[self], *self.own.values(request, bindings)])


class Collector:
    def __init__(self, rule: ParsedRule) -> None:
        self._rule = rule

    @cached_property
    def _witnesses(self) -> list[_Witnesses]:
        return [_Witnesses(self._rule, part.witnesses) for part in self._rule.conjuncts]

    def collect(
        self,
        request: Request,
        failed: int,
        bindings: tuple[JSON, ...],
        places: Sequence[Path | None],
        items: Sequence[JSON] | None = None,
    ) -> list[Evidence]:
        """One for each of the `items` of a list that had to be empty, or else one."""
        names, unnamed = [], []
        for loop, item, place in zip(self._rule.loops, bindings, places, strict=True):
            name = item.get("key" if loop.locator.entries else "name") if type(item) is dict else item
            names.append(None if type(name) in (dict, list) else name)
            if names[-1] is None and place:
                unnamed.append(place)

        conjuncts, witnesses = self._rule.conjuncts, self._witnesses
        faults = [witnesses[failed].fingerprint(request, bindings, [*names, failed])]
        if offenders := conjuncts[failed].offenders:
            # The check goes on to the later conjuncts, which so have findings of their own.
            each = [witnesses[failed].own.value(request, offenders.node, bindings)] if items is None else items
            return [Evidence([fingerprint(request, [*faults, item])], unnamed) for item in each]
        for index in range(failed + 1, len(conjuncts)):
            part, probe = conjuncts[index], witnesses[index].own
            try:
                if truth(probe.value(request, part.node, bindings)) is True:
                    continue
                listed = part.offenders and probe.value(request, part.offenders.node, bindings)
            except Exception:
                listed = "error"
            faults.append(witnesses[index].fingerprint(request, bindings, [*names, index, listed]))
        return [Evidence(faults, unnamed)]
