"""A Kyverno rule names only its first failing container, and an exception for that one would lay bare the next."""

from webhook.engine.decide import Decision, decide
from webhook.engine.exceptions import CompiledException
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request


def add_later_containers(decision: Decision, policies: PolicySet, request: Request) -> None:
    """Adds what each such rule would go on to find, by excepting the containers that it has named so far."""
    for rule, findings in decision.by_rule.items():
        named: set[str] = set()
        latest = findings if rule.stops_at_first else ()
        while fresh := {each.container for each in latest if each.container and each.result != "skip"} - named:
            named |= fresh
            rules = ((rule.policy.name, rule.name),)
            so_far = CompiledException(
                name="<named>", reason="", rules=rules, scope=rule.scope, containers=named.__contains__
            )
            trial = PolicySet([rule], [*policies.exceptions_for(rule, request.namespace), so_far])
            latest = [each for each in decide(trial, request).findings if each.result != "skip"]
            decision.by_rule[rule] = [*decision.by_rule[rule], *latest]
