"""Runs the remedies on a case's object: each must work, and the result must be what the case's `fixed` says."""

from collections.abc import Iterator
from typing import Final

from webhook.base.data import Object
from webhook.base.text import printable
from webhook.engine.decide import Decision, decide
from webhook.engine.policy_set import PolicySet
from webhook.engine.remedies.run import Remedied, remedied
from webhook.engine.request import Request
from webhook.manifests.simulate.versions import DryRequest, decide_in_versions
from webhook.testing.differences import differences
from webhook.testing.requests import CaseRequest

_MAX_SHOWN: Final = 10


def remedy_failures(policies: PolicySet, sent: CaseRequest, decision: Decision, overwrite: bool) -> Iterator[str]:
    """What is wrong with the remedies for one request. `overwrite` is the case's, and bears only on `fixed`."""
    if any(each.result == "fail" and each.rule.remedy for each in decision.findings):
        # With overwrite, so that every step is tried.
        yield from _faults(policies, sent, _remedied(policies, sent, sent.request, sent.written, overwrite=True))
    if sent.fixed is not None:
        result = _remedied(policies, sent, sent.request, sent.written, overwrite)
        if lines := differences(sent.fixed, result.object):
            lines += [f"left {each.finding.rule.full_name}: {each.why}" for each in result.left[:_MAX_SHOWN]]
            yield "\n".join(map(printable, ["the fixed object is not as expected", *lines]))


def _remedied(policies: PolicySet, sent: CaseRequest, request: Request, written: Object, overwrite: bool) -> Remedied:
    def decider(each: Request) -> Decision:
        return decide_in_versions(policies, each)[0] if isinstance(each, DryRequest) else decide(policies, each)

    return remedied(policies, request, written=written, request_for=sent.again, decider=decider, overwrite=overwrite)


def _faults(policies: PolicySet, sent: CaseRequest, result: Remedied) -> Iterator[str]:
    """A remedy that is held back for the object's sake, as beside an exception, is not at fault."""
    broken = (each for each in result.left if each.finding.result == "fail" and each.reason in ("ineffective", "error"))
    yield from dict.fromkeys(printable(f"{each.finding.rule.full_name}: {each.why}") for each in broken)
    if result.changes:
        for made in _remedied(policies, sent, result.request, result.object, overwrite=True).made:
            yield printable(f"{made.finding.rule.full_name}: a second application of the remedy {made.summary}")
