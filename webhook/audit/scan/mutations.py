"""What admission would change in a stored object, if that were created again."""

from functools import partial
from typing import Final

from msgspec import structs

from webhook.base.data import Object, dig
from webhook.engine.decide import Decision, decide
from webhook.engine.mutation.run import mutate
from webhook.engine.mutator import Mutator
from webhook.engine.offences import Offence, Offences
from webhook.engine.plan import Plan
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.rule import Finding, Rule
from webhook.manifests.simulate.admission import defaulted, joined
from webhook.manifests.simulate.lookups import OfflineLookups

_NOTHING_SUPPLIED: Final = OfflineLookups()


def decide_stored(policies: PolicySet, request: Request, plan: Plan) -> Decision:
    """The findings of the object as it runs. One that mutation would put right stays, but only as a warning.

    A mutator that would change the object gives a finding too.
    """
    decision = decide(policies, request, plan)
    if plan.target.kind == "ReplicaSet" and dig(request.object, ("metadata", "ownerReferences")):
        # Admission leaves it alone, but the next one will have the changes that its Deployment gets.
        request = request.replace(object=_without_owners(request.subject))
    mutation = mutate(policies, request)
    if mutation.changes:
        after = decide(policies, request.replace(object=defaulted(mutation, request, _NOTHING_SUPPLIED)), plan)
        left: dict[tuple[Rule, str], list[Finding]] = {}
        for each in after.findings:
            if each.result != "skip":
                left.setdefault((each.rule, each.container), []).append(each)
        words = {each.rule: f": {each.describe()}" for each in mutation.made}
        had = {(each.rule, each.container) for each in decision.findings}
        for rule, findings in decision.by_rule.items():
            decision.by_rule[rule] = [
                _mended(each, f"{each.message} (mutation would put this right{words.get(rule, '')})")
                if each.result == "fail" and (rule, each.container) not in left
                else each
                for each in findings
            ]
        for each in decision.findings:
            if each.offences and (later := left.get((each.rule, each.container))):
                each.offences = partial(_together, [each.offences, *(other.offences for other in later)])
        for each in after.findings:
            if each.result != "skip" and (each.rule, each.container) not in had:
                each.message += " (after mutation)"
                decision.by_rule[each.rule] = [*decision.by_rule.get(each.rule, ()), each]
    result = joined(mutation, decision)
    for made in mutation.made:
        if isinstance(made.rule, Mutator):
            finding = Finding(made.rule, "fail", "Audit", "")
            result.by_rule[made.rule] = [_mended(finding, f"mutation would change the object: {made.describe()}")]
    return result


def _together(parts: list[Offences | None]) -> list[Offence] | None:
    """The offences from before and after mutation. An exception must cover both, for audits and for admission."""
    found = [part() if part else None for part in parts]
    return [each for own in found for each in own or ()] if all(found) else None


def _without_owners(value: Object) -> Object:
    return value | {"metadata": {key: each for key, each in value["metadata"].items() if key != "ownerReferences"}}


def _mended(finding: Finding, message: str) -> Finding:
    return structs.replace(finding, message=message, action="Warn" if finding.denies else finding.action, mended=True)
