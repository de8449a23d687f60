"""Trying exceptions costs budget, and neither running out nor a match that raises lets a finding through."""

import pytest
from msgspec import structs

from tests.engine.test_updates import OLD, TEAM_B, with_containers
from tests.kyverno.build import policy, rule
from tests.policy.deciding import compiled, decide_on, document
from tests.policy.test_differential import compile_values
from webhook.engine.decide import decide
from webhook.engine.lookups import CallFailed
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.expr.budget import FULL_BUDGET
from webhook.manifests.simulate.lookups import OfflineLookups
from webhook.server.limits import QUICK_BUDGET

SPEC = "policies: [require-image-digest]\nreason: x\nmatch: {names: ['*']}"
LOADED = compiled(document(SPEC, kind="PolicyException"), builtin=["builtin:core/require-image-digest"])
RULES, (EXEMPTION,) = LOADED.policies.rules, LOADED.policies.exceptions


def matching(applies):
    return structs.replace(EXEMPTION, scope=structs.replace(EXEMPTION.scope, applies=applies))


def for_each_container(count, **fields):
    return [structs.replace(EXEMPTION, name=f"e{n}", containers=f"c{n}".__eq__, **fields) for n in range(count)]


def unpinned(count):
    return with_containers(**{f"c{index}": {"image": "nginx"} for index in range(count)})


def decided(exceptions, subject, budget=FULL_BUDGET, rules=RULES):
    request = Request(Target.of("v1", "Pod"), subject, None, "shop", "app", OfflineLookups())
    request.budget = budget
    return decide(PolicySet(rules, exceptions), request)


def test_thousands_of_exceptions_work_but_not_on_the_quick_budget():
    exceptions = [*[matching(lambda request: False)] * 10_000, *reversed(for_each_container(5_000))]
    assert decided(exceptions, unpinned(20), QUICK_BUDGET).over_budget
    assert [finding.exception for finding in decided(exceptions, unpinned(20)).findings] == [f"e{n}" for n in range(20)]


def test_an_exception_is_matched_once_for_all_findings():
    seen = []
    decided([matching(seen.append)], unpinned(50))
    assert len(seen) == 1


def test_running_out_denies():
    decision = decided(for_each_container(1_500), unpinned(1_500))
    assert (decision.allowed, decision.over_budget) == (False, True)
    assert [(each.result, "exceptions" in each.message) for each in decision.findings] == [("error", True)]


def test_judging_a_kyverno_rule_again_for_each_exception_shares_one_budget():
    body = {"pattern": {"spec": {"containers": [{"image": "*@*"}]}}}
    rules = compile_values([policy(rule(body, ["Pod"]), validationFailureAction="Enforce")]).policies.rules
    exceptions = for_each_container(1_500, rules=(("p", ""),))
    assert decided(exceptions, unpinned(20), rules=rules).allowed
    decision = decided(exceptions, unpinned(1_500), rules=rules)
    assert (decision.allowed, decision.over_budget) == (False, True)


@pytest.mark.parametrize("error", [CallFailed("refused"), TypeError("odd"), RecursionError()])
def test_a_match_that_raises_is_an_error_unless_another_exception_covers_the_finding(error):
    def broken(request):
        raise error

    (finding,) = decided([matching(broken)], OLD).findings
    assert (finding.result, finding.denies) == ("error", True)
    assert "exception p could not be matched" in finding.message
    assert decided([matching(broken), EXEMPTION], OLD).allowed


def test_an_old_object_whose_exception_cannot_be_matched_excuses_nothing():
    def broken_on_the_old(request):
        if request.target.operation == "CREATE":
            raise CallFailed("refused")

    loaded = structs.replace(LOADED, policies=PolicySet(RULES, [matching(broken_on_the_old)]))
    assert not decide_on(loaded, TEAM_B, OLD).allowed
