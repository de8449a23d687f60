"""What the update rule compares of a failure: which item it is about, and what is wrong with that item."""

from collections.abc import Sequence

from webhook.data import JSON, Path
from webhook.engine.finding import Evidence
from webhook.engine.request import Request
from webhook.engine.updates import fingerprint
from webhook.expr.partial import truth
from webhook.policy.probe import Probe
from webhook.policy.rule import ParsedRule


class Collector:
    def __init__(self, rule: ParsedRule) -> None:
        self._rule = rule
        self._probes = [Probe(rule.names, rule.bindings, part.witnesses) for part in rule.conjuncts]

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

        def fault(*parts: JSON) -> bytes:
            return fingerprint(request, [names, *parts])

        values = self._probes[failed].values(request, bindings)
        offenders = self._rule.conjuncts[failed].offenders
        if offenders:
            # The check goes on to the later conjuncts, which so have findings of their own.
            each = [self._probes[failed].value(request, offenders.node, bindings)] if items is None else items
            return [Evidence([fault(failed, values, item)], unnamed) for item in each]
        faults = [fault(failed, values)]
        for index in range(failed + 1, len(self._probes)):
            part, probe = self._rule.conjuncts[index], self._probes[index]
            try:
                if truth(probe.value(request, part.node, bindings)) is True:
                    continue
                listed = part.offenders and probe.value(request, part.offenders.node, bindings)
            except Exception:
                listed = "error"
            faults.append(fault(index, probe.values(request, bindings), listed))
        return [Evidence(faults, unnamed)]
