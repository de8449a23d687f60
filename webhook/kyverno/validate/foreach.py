"""`foreach`: a body that runs for each element of a list."""

from collections.abc import Sequence

from msgspec import Struct

from webhook.base.data import JSON, Path
from webhook.engine.lookups import Pending, Questions, UnknownError
from webhook.kyverno.errors import FAULTS, Unavailable
from webhook.kyverno.validate.outcome import Remark, RuleBody
from webhook.kyverno.validate.patterns import label_of
from webhook.kyverno.variables.queries import BoundQuery
from webhook.kyverno.variables.rule_state import RuleState


class ForEachLoop(Struct):
    """One entry of a `foreach`."""

    items: BoundQuery
    body: RuleBody
    element_scope: bool | None
    #: Its path in the policy, which tells its faults from those of other loops.
    path: Path

    def elements(self, state: RuleState) -> list[JSON]:
        """Raises `Unavailable` if the list needs data that could not be had."""
        try:
            found = self.items.evaluate(state)
        except Unavailable:
            raise
        except FAULTS:
            # Policies rely on this for lists that may be absent, as in `keys(request.object.metadata.labels)`.
            return []
        return found if type(found) is list else [found]

    def attribute(self, remark: Remark, element: JSON, state: RuleState) -> None:
        """Mark a failure or an error of the body as being about this element."""
        remark.message = "validation failure: " + remark.message
        remark.elements.append(element)
        if not remark.path and remark.within is None:
            remark.within = remark.value = element
        if state.compared and remark.result != "unknown":
            # Where a filter picks the elements, any part of one can be the offending value.
            label = label_of(element) if type(element) is dict and "[?" not in self.items.text else element
            remark.faults = [[self.path, label, fault] for fault in remark.faults or [element]]


class _Run(Struct):
    """One run of a rule's loops. It goes on where Kyverno would stop, but keeps Kyverno's result."""

    passed: bool = False
    failed: bool = False
    remarks: list[Remark] = []
    questions: Questions = {}

    def visit(self, loop: ForEachLoop, state: RuleState) -> Remark | None:
        """Run one loop. Returns the error, if any, at which Kyverno gives up."""
        try:
            elements = loop.elements(state)
        except Unavailable as unavailable:
            return Remark("error", f"failed to evaluate list: {unavailable}")
        state.request.spend(20 * len(elements))
        for index, element in enumerate(elements):
            if element is None:
                continue
            is_map = type(element) is dict
            if loop.element_scope and not is_map:
                return Remark("error", "failed to process foreach: elementScope is true, and an element is no map")
            try:
                found = loop.body(state.enter(element, index, is_map and loop.element_scope is not False))
            except Pending as pending:
                pending.add_to(self.questions)
                continue
            except UnknownError as unknown:
                found = [self.behind_failure(unknown)]
            if found is None:
                self.passed = True
            elif found and found[0].result != "skip":
                for remark in found:
                    loop.attribute(remark, element, state)
                self.failed = self.failed or found[0].result == "fail"
                if not self.failed and index == len(elements) - 1:
                    return found[0]
                # Kyverno forgets an error unless it is on the last element. Here only a failure outranks it.
                self.remarks += found
        return None

    def behind_failure(self, unknown: UnknownError) -> Remark:
        """Data that is not known makes the whole rule `unknown`, unless an element has already failed."""
        if not self.failed:
            raise unknown
        return Remark("unknown", str(unknown), fix=unknown.hint)


def run_loops(loops: Sequence[ForEachLoop], state: RuleState) -> Sequence[Remark] | None:
    """Raises one `Pending` with the questions of all elements, so that their answers are fetched together."""
    run = _Run()
    for loop in loops:
        try:
            fatal = run.visit(loop, state)
        except Pending as pending:
            pending.add_to(run.questions)
            continue
        except UnknownError as unknown:
            if run.questions:
                break
            fatal = run.behind_failure(unknown)
        if fatal:
            if not run.failed:
                run.remarks = [fatal]
                break
            run.remarks.append(fatal)
    if run.questions:
        raise Pending(run.questions)
    if run.failed:
        return sorted(run.remarks, key=lambda remark: remark.result != "fail")
    return run.remarks[:1] if run.remarks or not run.passed else None
