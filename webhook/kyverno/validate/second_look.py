"""An error on one item of a list, which Kyverno lets hide all the other items from a rule.

In `rules[?contains(resources, 'secrets')]`, a rule with no `resources` raises an error. A `foreach` over that is passed
over, and before `[]` the error becomes null, so the author of a Role could add such a rule on purpose.
"""

from collections.abc import Callable, Sequence

from msgspec import structs

from webhook.kyverno.validate.outcome import Remark, RuleBody
from webhook.kyverno.variables.dialect import FORGAVE
from webhook.kyverno.variables.scope import RuleNeeds, RuleState


def _objects(remarks: Sequence[Remark] | None) -> bool:
    return bool(remarks and remarks[0].result in ("fail", "error"))


def with_second_look(
    body: RuleBody, needs: RuleNeeds, is_strict: Callable[[Sequence[Remark] | None], bool] = _objects
) -> RuleBody:
    """A body that runs again without the items that raised, if an error was forgiven. The strict outcome counts.

    It runs again after a failure too, since an exception or the update rule may excuse what was found so far.
    """
    if not needs.items_may_raise:
        return body

    def run(state: RuleState) -> Sequence[Remark] | None:
        memo = state.request.memo
        memo[FORGAVE] = False
        remarks = body(state)
        if not memo[FORGAVE]:
            return remarks
        again = body(structs.replace(state, loaded={}, anchors={}, goes_on=True, drops_faulty_items=True))
        return again if is_strict(again) else remarks

    return run
