"""Decides resources as Kyverno's command line does, and gives each rule's result in its words."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from webhook.base.data import Object
from webhook.base.text import suggest
from webhook.documents import Document
from webhook.engine.decide import decide
from webhook.engine.lookups import ImageLookups
from webhook.engine.mutation.run import run_mutators
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.kyverno.autogen import names_with_generated
from webhook.kyverno.load import Lowered, lower_document
from webhook.loading.classify import format_of, type_of
from webhook.loading.compile import compile_each
from webhook.testing.kyverno import formats
from webhook.testing.kyverno.values import TestValues

NO_RESULT = "no result"
_KUBERNETES_POLICIES = "admissionregistration.k8s.io"


class RuleResult(NamedTuple):
    rule: str
    result: str
    message: str
    #: The resource after a mutate rule's whole policy, or as a validate rule saw it. None if the rule did not run.
    patched: Object | None = None


class CliRun:
    """Policies ready to decide resources as Kyverno's command line does."""

    def __init__(
        self,
        documents: Sequence[Document],
        values: formats.Values,
        user: formats.UserInfo | None,
        images: ImageLookups | None = None,
    ) -> None:
        self._values = TestValues(values, user, images)
        statuses = compile_each((each for each in documents if format_of(each) == "kyverno"), self._values)
        self.lowered = [status.kyverno for status in statuses if status.kyverno]
        # Kyverno's command line also runs Kubernetes' own policies. Lowering one says that Admit does not.
        self.lowered += [lower_document(each) for each in documents if type_of(each)[0] == _KUBERNETES_POLICIES]
        self._policies: dict[str, list[Lowered]] = {}
        for policy in self.lowered:
            if policy.kind != "PolicyException":
                self._policies.setdefault(policy.name.rpartition("/")[2], []).append(policy)
        self._sets = {id(policy): PolicySet(policy.rules) for policy in self.lowered}
        self._results: dict[tuple[int, int], list[RuleResult]] = {}
        self._mutated: dict[int, tuple[Object, dict[int, list[RuleResult]]]] = {}

    def mutated(self, resource: Object) -> tuple[Object, dict[int, list[RuleResult]]]:
        """A resource after all mutate rules, in the order of loading, and their results by the `id` of the policy."""
        if id(resource) not in self._mutated:
            patched = resource
            results: dict[int, list[RuleResult]] = {}
            for late, policy in product((False, True), self.lowered):
                if mutators := [each for each in policy.mutators if each.late == late]:
                    request, outcomes = run_mutators(mutators, self._request(policy, patched))
                    patched = request.object or patched
                    own = results.setdefault(id(policy), [])
                    own += [RuleResult(k.name, v.result, v.message, patched) for k, v in outcomes.items()]
            self._mutated[id(resource)] = patched, results
        return self._mutated[id(resource)]

    def _request(self, policy: Lowered, resource: Object) -> Request:
        return self._values.request(policy.name.rpartition("/")[2], resource)

    def results(self, policy: Lowered, resource: Object) -> list[RuleResult]:
        """The result of each rule of one policy that has one, with the first message for that result."""
        patched, mutations = self.mutated(resource)
        decision = decide(self._sets[id(policy)], self._request(policy, patched))
        results = list(mutations.get(id(policy), ()))
        for rule, result in decision.results():
            message = next((each.message for each in decision.by_rule.get(rule, ()) if each.result == result), "")
            shown = "warn" if result == "fail" and not policy.scored else result
            results.append(RuleResult(rule.name, shown, message, patched))
        return results

    def results_for(self, expectation: formats.Expectation, resource: Object) -> list[RuleResult]:
        """The results that an expectation is held against, or one that says why there are none."""
        name, rule = expectation.policy.rpartition("/")[2], expectation.rule
        policies = self._policies.get(name)
        if not policies:
            missing = f'there is no policy "{name}"; {suggest(name, self._policies)}'.rstrip("; ")
            return [RuleResult(rule, "not run", missing)]
        if found := [result for policy in policies for result in self._of_rule(policy, rule, resource)]:
            return found
        rules = [each.name for policy in policies for each in policy.rules]
        rules += [each.name for policy in policies for each in policy.mutators]
        missing = f'the policy has no rule "{rule}"; {suggest(rule, rules)}'.rstrip("; ")
        return [RuleResult(rule, NO_RESULT, "the rule does not apply to this resource" if rule in rules else missing)]

    def _of_rule(self, policy: Lowered, rule: str, resource: Object) -> list[RuleResult]:
        if policy.problems:
            return [RuleResult(rule, "not run", str(policy.problems[0]))]
        if features := policy.left_out.get(rule) or policy.left_out.get(""):
            return [RuleResult(rule, "not run", f"{', '.join(features)} is not supported")]
        key, names = (id(policy), id(resource)), names_with_generated(rule)
        if key not in self._results:
            self._results[key] = self.results(policy, resource)
        return [result for result in self._results[key] if result.rule in names]
