"""Running one test. Unlike `kyverno test`, an expected `fail` needs a real one, and only `skip` is met by no result."""

import os
from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec import Struct, structs

from webhook.base.data import Object, dig
from webhook.base.errors import InputError
from webhook.base.text import suggest
from webhook.documents import Document, find_files, read_file
from webhook.engine.decide import decide
from webhook.engine.policy_set import PolicySet
from webhook.kube.kinds import split_api_version
from webhook.kyverno.autogen import names_with_generated
from webhook.kyverno.load import Status, lower
from webhook.testing.kyverno import formats
from webhook.testing.kyverno.decode import decode
from webhook.testing.kyverno.values import TestValues, as_resources, identity_of

_T = TypeVar("_T")
NO_RESULT = "no result"
_POLICY_GROUPS = ("kyverno.io", "admissionregistration.k8s.io")


class Row(Struct):
    """One expectation, held against one result."""

    #: Its place in the test's `results`; None for a row about the test as a whole.
    index: int | None
    policy: str
    rule: str
    #: The kind, the namespace and the name.
    resource: tuple[str, str, str]
    expected: str
    #: A result, `no result`, or `not run`.
    actual: str
    message: str = ""

    @property
    def passed(self) -> bool:
        return self.expected == self.actual or (self.expected, self.actual) == ("skip", NO_RESULT)


class Bench:
    """Policies ready to decide resources as Kyverno's command line does."""

    def __init__(self, policies: Sequence[Document], values: formats.Values, user: formats.UserInfo | None) -> None:
        groups = [str(dig(document.value, ("apiVersion",))).partition("/")[0] for document in policies]
        wanted = (each for each, group in zip(policies, groups, strict=True) if group.endswith(_POLICY_GROUPS))
        self._values = TestValues(values, user)
        self.lowered = lower(wanted, self._values)
        self._sets: dict[int, PolicySet] = {}

    def results(self, status: Status, resource: Object) -> list[tuple[str, str, str]]:
        """The name, the result and the message of each rule of one policy that has a result."""
        if id(status) not in self._sets:
            self._sets[id(status)] = PolicySet(status.rules)
        decision = decide(self._sets[id(status)], self._values.request(status.name.rpartition("/")[2], resource))
        return [
            (
                rule.name,
                "warn" if result == "fail" and not status.scored else result,
                ""
                if result == "pass"
                else next(each.message for each in decision.by_rule[rule] if each.result == result),
            )
            for rule, result in decision.results()
        ]


def run_test(document: Document) -> list[Row]:
    """Raises `InputError` if the test, or a file that it names, cannot be read."""
    test = decode(document, formats.Test)

    def located(path: str) -> str:
        return os.path.normpath(os.path.join(os.path.dirname(document.file), path))

    def read(*paths: str) -> list[Document]:
        return [each for file in find_files(map(located, paths)) for each in read_file(file)]

    def read_one(path: str, model: type[_T]) -> _T | None:
        return next((decode(each, model) for each in read(path)), None) if path else None

    # Kyverno goes on without a file of resources, so the other rows are still worth having.
    present = [path for path in test.resources if os.path.exists(located(path))] or test.resources
    faults = [f"{located(path)}: no such file or directory" for path in test.resources if path not in present]
    faults += [
        f"{field.encode_name} in a test is not supported"
        for field in structs.fields(test)
        if field.encode_name in formats.NOT_RUN and getattr(test, field.name)
    ]
    rows = [Row(None, "", "", ("", "", ""), "run", "not run", fault) for fault in faults]
    if not test.results:
        return rows
    values = test.values or read_one(test.variables, formats.Values) or formats.Values()
    bench = Bench(read(*test.policies, *test.exceptions), values, read_one(test.userinfo, formats.UserInfo))
    if broken := [
        each for status in bench.lowered.statuses if status.kind == "PolicyException" for each in status.problems
    ]:
        raise InputError(*broken)
    # Kyverno goes below a folder of policies, but not below one of resources.
    named = {located(path) for path in present}
    files = [file for file in find_files(map(located, present)) if {file, os.path.dirname(file) or "."} & named]
    resources = as_resources(each.value for file in files for each in read_file(file))
    if not resources:
        raise InputError(document.problem(("resources",), "the test has no resources"))
    checker = _Checker(bench)
    for index, expectation in enumerate(test.results):
        for resource in _selected(expectation, resources):
            for rule, actual, message in checker.outcomes(expectation, resource):
                rows.append(
                    Row(index, expectation.policy, rule, identity_of(resource), expectation.result, actual, message)
                )
    return rows


def _selected(expectation: formats.Expectation, resources: list[Object]) -> list[Object]:
    """As in Kyverno, `kind` plays no part, and names that select nothing select everything."""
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


class _Checker:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._policies: dict[str, list[Status]] = {}
        for status in bench.lowered.statuses:
            if status.kind != "PolicyException":
                self._policies.setdefault(status.name.rpartition("/")[2], []).append(status)
        self._results: dict[tuple[int, int], list[tuple[str, str, str]]] = {}

    def outcomes(self, expectation: formats.Expectation, resource: Object) -> list[tuple[str, str, str]]:
        name, rule = expectation.policy.rpartition("/")[2], expectation.rule
        statuses = self._policies.get(name)
        if not statuses:
            return [(rule, "not run", f'there is no policy "{name}"; {suggest(name, self._policies)}'.rstrip("; "))]
        if found := [outcome for status in statuses for outcome in self._of(status, rule, resource)]:
            return found
        rules = [each.name for status in statuses for each in status.rules]
        missing = f'the policy has no rule "{rule}"; {suggest(rule, rules)}'.rstrip("; ")
        return [(rule, NO_RESULT, "the rule does not apply to this resource" if rule in rules else missing)]

    def _of(self, status: Status, rule: str, resource: Object) -> Iterator[tuple[str, str, str]]:
        if status.problems:
            yield rule, "not run", str(status.problems[0])
        elif features := status.left_out.get(rule) or status.left_out.get(""):
            yield rule, "not run", f"{', '.join(features)} is not supported"
        else:
            key, names = (id(status), id(resource)), names_with_generated(rule)
            if key not in self._results:
                self._results[key] = self._bench.results(status, resource)
            yield from (outcome for outcome in self._results[key] if outcome[0] in names)
