"""Decides a case's request: after mutation if the case says what that must make of its object, or has mutators."""

from webhook.base.text import printable
from webhook.engine.decide import Decision
from webhook.engine.policy_set import PolicySet
from webhook.manifests.simulate.admission import decide_mutated
from webhook.manifests.simulate.versions import decide_in_versions
from webhook.testing.differences import differences
from webhook.testing.requests import CaseRequest


def decide_case(policies: PolicySet, sent: CaseRequest) -> tuple[Decision, list[str]]:
    """The decision that `expect` is about, and how the object differs from the case's `mutated`, if it does."""
    if sent.mutated is None and not policies.mutators:
        return decide_in_versions(policies, sent.request)[0], []
    admitted, mutation, _ = decide_mutated(policies, sent.request)
    if sent.mutated is None:
        return mutation, []
    # Both have the API server's defaults, so the case need not spell those out.
    expected = sent.again(sent.mutated).subject if sent.again else sent.mutated
    if lines := differences(expected, admitted.subject):
        lines += [f"{each.rule.full_name} {each.describe()}" for each in mutation.made]
        return mutation, ["\n".join(map(printable, ["the mutated object is not as expected", *lines]))]
    return mutation, []
