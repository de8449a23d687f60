"""POST /mutate: a JSON Patch for each review, within the limits that /validate has, and which the two share.

What it lets through still has to pass /validate. So only a mutator that could not run denies a request here.
"""

import base64
from typing import Final

from msgspec import json
from prometheus_client import CollectorRegistry

from webhook.base.changes import json_patch
from webhook.daemon.log import Log
from webhook.engine.decide import Decision
from webhook.engine.lookups import Lookups
from webhook.engine.mode import Mode
from webhook.engine.mutation.result import Mutation
from webhook.engine.mutation.run import mutate
from webhook.engine.mutator import Mutator
from webhook.engine.plan import Plan
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.review import AdmissionRequest
from webhook.server.answer import MAX_FINDINGS, WARNING_LENGTH, answer, clean
from webhook.server.limits import Capacity
from webhook.server.metrics import ReviewMetrics
from webhook.server.router import Router
from webhook.server.validate import EVENTS, Reply, Validator

#: The API server has room for 16 warnings of full length, and validation must get its share.
_MAX_WARNINGS: Final = 6


class MutatingRouter(Router):
    """The routes to the rules that change objects. They get whole objects, since a patch is relative to those."""

    _prunes = False

    def _routed(self) -> PolicySet:
        return self.policies.mutating

    def _can_deny(self) -> bool:
        return any(isinstance(rule, Mutator) and rule.action == "Deny" for rule in self._routed().rules)


class Mutating(Validator):
    """The ASGI application that answers the reviews of the mutating webhook. It leaves `own_namespace` alone."""

    _not_done = "changed"

    def __init__(
        self, lookups: Lookups, mode: Mode, registry: CollectorRegistry, log: Log, shared: Capacity, own_namespace: str
    ) -> None:
        super().__init__(lookups, mode, registry, log, shared)
        self._own_namespace = own_namespace
        self.decide = self._mutate

    def _new_metrics(self) -> ReviewMetrics:
        return ReviewMetrics(None, "admit_mutation")

    def _mutate(self, policies: PolicySet, request: Request, plan: Plan | None) -> Decision:
        if self._own_namespace and request.namespace == self._own_namespace:
            plan = PolicySet(()).plan(request.target)
        return mutate(policies, request, plan)

    def _conclude(self, review: AdmissionRequest, decision: Decision) -> Reply:
        assert isinstance(decision, Mutation)
        response, action, logged = answer(review.uid, decision.findings, self._mode)
        if action:
            self._log_review(EVENTS[action], review, logged)
        if action == "Deny":
            decision.by_rule |= {each.rule: () for each in decision.made}
        self._metrics.decided(decision)
        if action == "Deny" or not decision.changes:
            return 200, response.encode(), "denied" if action == "Deny" else "allowed"
        applies = self._mode == "enforce"
        made = [
            {"policy": each.rule.policy.name, "rule": each.rule.name, "message": clean(each.describe(values=False))}
            for each in decision.made[:MAX_FINDINGS]
        ]
        self._log_review("mutated" if applies else "would_mutate", review, made)
        annotation = {"mutations" if applies else "unapplied-mutations": json.encode(made).decode()}
        response.audit_annotations = (response.audit_annotations or {}) | annotation
        if self._mode != "audit":
            response.warnings = [*_warnings(decision, applies), *(response.warnings or ())]
        if applies:
            response.patch_type = "JSONPatch"
            response.patch = base64.b64encode(json.encode(json_patch(decision.changes))).decode()
        return 200, response.encode(), "changed" if applies else "allowed"


def _warnings(mutation: Mutation, applies: bool) -> list[str]:
    verb = "changed" if applies else "would have changed"
    warnings = [f"{each.rule.policy.name} {verb} the object: {each.describe()}" for each in mutation.made]
    if len(warnings) > _MAX_WARNINGS:
        rest = mutation.made[_MAX_WARNINGS - 1 :]
        policies = ", ".join(dict.fromkeys(each.rule.policy.name for each in rest))
        warnings[_MAX_WARNINGS - 1 :] = [f"{len(rest):,} more rules {verb} the object, from {policies}"]
    return [clean(text, WARNING_LENGTH) for text in warnings]
