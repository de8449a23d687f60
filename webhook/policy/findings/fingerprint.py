"""Makes the fingerprint of a failure: which item it is about, and the values that make that item fail."""

from collections.abc import Sequence
from functools import cached_property

from webhook.base.data import JSON, Path
from webhook.engine.fingerprint import Fingerprint, digest
from webhook.engine.request import Request
from webhook.expr.partial import truth
from webhook.expr.tree import Node
from webhook.policy.evaluator import Bindings, Probe
from webhook.policy.rule import ParsedRule


class _ComparedValues:
    """The compared values of one conjunct. Those that use no loop's item are digested once for a request."""

    def __init__(self, rule: ParsedRule, nodes: Sequence[Node]) -> None:
        of_item = [node for node in nodes if not node.field_names().isdisjoint(rule.bindings)]
        self._of_item = Probe(rule.evaluator, of_item)
        self._common = Probe(rule.evaluator, [node for node in nodes if node not in of_item])

    def digest(self, request: Request, bindings: Bindings, about: list[JSON]) -> bytes:
        if self not in request.memo:
            request.memo[self] = digest(request, [*self._common.values(request, ())])
        return digest(request, [*about, request.memo[self], *self._of_item.values(request, bindings)])


class Fingerprinter:
    """Makes the fingerprints of one rule's findings."""

    def __init__(self, rule: ParsedRule) -> None:
        self._rule = rule

    @cached_property
    def _compared(self) -> list[_ComparedValues]:
        return [_ComparedValues(self._rule, conjunct.compared) for conjunct in self._rule.conjuncts]

    def of_failure(
        self,
        request: Request,
        failed: int,
        bindings: Bindings,
        paths: Sequence[Path | None],
        listed: Sequence[JSON] | None,
    ) -> list[Fingerprint]:
        """A fingerprint for each finding of the conjunct at `failed`: one, or one for each offender in `listed`."""
        names, unnamed = [], []
        for loop, item, path in zip(self._rule.loops, bindings, paths, strict=True):
            name = item.get("key" if loop.locator.entries else "name") if type(item) is dict else item
            names.append(None if type(name) in (dict, list) else name)
            if names[-1] is None and path:
                unnamed.append(path)

        conjuncts, evaluate = self._rule.conjuncts, self._rule.evaluator.value
        faults = [self._compared[failed].digest(request, bindings, [*names, failed])]
        if offenders := conjuncts[failed].offenders:
            items = [evaluate(request, offenders.node, bindings)] if listed is None else listed
            return [Fingerprint([digest(request, [*faults, item])], unnamed) for item in items]
        # The check stopped at this conjunct, so its finding also stands for the later ones that fail.
        for index in range(failed + 1, len(conjuncts)):
            later = conjuncts[index]
            try:
                if truth(evaluate(request, later.node, bindings)) is True:
                    continue
                offending = later.offenders and evaluate(request, later.offenders.node, bindings)
            except Exception:
                offending = "error"
            faults.append(self._compared[index].digest(request, bindings, [*names, index, offending]))
        return [Fingerprint(faults, unnamed)]
