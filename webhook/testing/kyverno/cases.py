"""A `kyverno-test.yaml`, as cases of `admit test`: one for each row that `kyverno test` prints.

Unlike there, an expected `fail` needs a real one, only `skip` is met by no result, and `patchedResources` must
have the resource.
"""

import os
from collections.abc import Sequence
from functools import cache, partial
from itertools import product
from typing import NamedTuple, TypeVar

from msgspec import structs

from webhook.base.data import Object, dig
from webhook.base.errors import InputError
from webhook.base.text import suggest
from webhook.documents import Document, find_files, read_file
from webhook.engine.decide import decide
from webhook.engine.lookups import ImageLookups
from webhook.engine.mutation.run import run_mutators
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.kube.kinds import split_api_version
from webhook.kyverno.autogen import names_with_generated
from webhook.kyverno.load import Lowered, lower_document
from webhook.loading.classify import format_of, type_of
from webhook.loading.compile import compile_each
from webhook.testing.kyverno import formats
from webhook.testing.kyverno.formats import decode
from webhook.testing.kyverno.patched import PatchedResources
from webhook.testing.kyverno.values import TestValues, as_resources, identity_of
from webhook.testing.results import CaseResult

_T = TypeVar("_T")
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


def run_test(document: Document, images: ImageLookups | None = None) -> list[CaseResult]:
    """Raises `InputError` if the test, or a file that it names, cannot be read."""
    test = decode(document, formats.Test)

    def located(path: str) -> str:
        return os.path.normpath(os.path.join(os.path.dirname(document.file), path))

    def read(*paths: str) -> list[Document]:
        return [each for file in find_files(map(located, paths)) for each in read_file(file)]

    def read_one(path: str, model: type[_T]) -> _T | None:
        return next((decode(each, model) for each in read(path)), None) if path else None

    @cache
    def read_patched(path: str) -> PatchedResources:
        return PatchedResources(path, as_resources(each.value for each in read(path)))

    # Kyverno goes on without a file of resources, so the other rows are still worth having.
    present = [path for path in test.resources if os.path.exists(located(path))] or test.resources
    faults = [f"{located(path)}: no such file or directory" for path in test.resources if path not in present]
    faults += [
        f"{field.encode_name} in a test is not supported"
        for field in structs.fields(test)
        if field.encode_name in formats.NOT_RUN and getattr(test, field.name)
    ]
    suite = str(dig(document.value, ("metadata", "name")) or document.file)
    new_case = partial(CaseResult, suite=suite, file=document.file, line=document.line)
    cases = [new_case(name="the test", failures=[fault]) for fault in faults]
    if not test.results:
        return cases
    values = test.values or read_one(test.variables, formats.Values) or formats.Values()
    run = CliRun(read(*test.policies, *test.exceptions), values, read_one(test.userinfo, formats.UserInfo), images)
    if broken := [each for one in run.lowered if one.kind == "PolicyException" for each in one.problems]:
        raise InputError(*broken)
    # Kyverno goes below a folder of policies, but not below one of resources.
    named = {located(path) for path in present}
    files = [file for file in find_files(map(located, present)) if {file, os.path.dirname(file) or "."} & named]
    resources = as_resources(each.value for file in files for each in read_file(file))
    if not resources:
        raise InputError(document.problem(("resources",), "the test has no resources"))
    for index, expectation in enumerate(test.results):
        selected, patched, unreadable = _selected(expectation, resources), None, ""
        if path := expectation.patched_resources or expectation.patched_resource:
            try:
                patched = read_patched(path)
            except InputError as error:
                unreadable = str(error)
        for resource in patched.meant(selected) if patched else selected:
            for found in run.results_for(expectation, resource):
                case = new_case(name="{}/{} on {} {}/{}".format(expectation.policy, found.rule, *identity_of(resource)))
                if fault := _failure(expectation, found, patched) or (unreadable if found.patched else ""):
                    case.failures = [fault]
                    # Finding a line means reading the file again, so only a failure has its own.
                    case.line = document.line_of(("results", index))
                cases.append(case)
    return cases


def _failure(expectation: formats.Expectation, found: RuleResult, patched: PatchedResources | None) -> str:
    if found.result != expectation.result and (expectation.result, found.result) != ("skip", NO_RESULT):
        return f"expected {expectation.result}, got {found.result}\n{found.message}".strip()
    return patched.failure(found.patched, required=found.result == "pass") if patched and found.patched else ""


def _selected(expectation: formats.Expectation, resources: list[Object]) -> list[Object]:
    """The resources of an expectation. As in Kyverno, `kind` plays no part, and names that match none select all."""
    if expectation.resources is None:
        return resources  # Whatever `resourceSpecs` says.
    known = [(identity_of(each), split_api_version(str(each.get("apiVersion", ""))), each) for each in resources]
    named = [
        resource
        for wanted in expectation.resources
        for (_, namespace, name), _, resource in known
        if wanted in (name, f"{namespace}/{name}")
    ]
    named += [
        resource
        for spec in expectation.resource_specs
        for (_, namespace, name), api, resource in known
        if (spec.namespace, spec.name, spec.group, spec.version) == (namespace, name, *api)
    ]
    return named or resources
