"""Makes the fingerprint of a failure: which item it is about, and the values that make that item fail."""

from collections.abc import Sequence
from functools import cached_property

from webhook.base.data import JSON, Path
from webhook.engine.fingerprint import Fingerprint, digest
from webhook.engine.request import Request
from webhook.expr.partial import truth
from webhook.expr.tree import Node
from webhook.policy.evaluator import Bindings
from webhook.policy.rule import ParsedRule


class Fingerprinter:
    """Fingerprints that are made with different numbers as `variant` never match."""

    def __init__(self, rule: ParsedRule, variant: int) -> None:
        self._rule, self._variant = rule, variant

    @cached_property
    def _compared(self) -> list[tuple[tuple[Node, ...], tuple[Node, ...]]]:
        """For each conjunct, the compared values that use no loop's item, and the others."""
        split = []
        for conjunct in self._rule.conjuncts:
            common = tuple(node for node in conjunct.compared if node.field_names().isdisjoint(self._rule.bindings))
            split.append((common, tuple(node for node in conjunct.compared if node not in common)))
        return split

    def _digest(self, request: Request, index: int, bindings: Bindings, about: list[JSON]) -> bytes:
        (common, of_item), values = self._compared[index], self._rule.evaluator.values
        # The common values are digested once for a request, however many items fail.
        if (self, index) not in request.memo:
            request.memo[self, index] = digest(request, [self._variant, *values(request, common, ())])
        return digest(request, [*about, request.memo[self, index], *values(request, of_item, bindings)])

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
        faults = [self._digest(request, failed, bindings, [*names, failed])]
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
            faults.append(self._digest(request, index, bindings, [*names, index, offending]))
        return [Fingerprint(faults, unnamed)]
