"""Runs the cases of one Test, each with the policies that its params and exceptions make."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from msgspec import structs

from webhook.base.data import Object, dig
from webhook.base.errors import InputError, raise_all
from webhook.base.text import printable, suggest
from webhook.documents import SUFFIXES, Document
from webhook.documents.convert import convert
from webhook.documents.place import Place
from webhook.engine.rule import Result, Rule
from webhook.loading.classify import is_exception
from webhook.loading.compile import compile_documents
from webhook.loading.load import read_policies
from webhook.loading.loaded import Loaded
from webhook.policy.bundled import PREFIX
from webhook.testing.expectations import Expected
from webhook.testing.images import require_signers, signers_of
from webhook.testing.model import Test
from webhook.testing.mutation import decide_case
from webhook.testing.remedies import remedy_failures
from webhook.testing.results import CaseResult
from webhook.testing.session import Session
from webhook.testing.settled import SettledCase
from webhook.testing.sources import beside, blaming


class Suite:
    """One Test and its policies. Raises `InputError` for a mistake that keeps all of its cases from running."""

    def __init__(self, document: Document, session: Session) -> None:
        self._test = convert(document, Test)
        self._session = session
        self._place = Place(document, ("spec",))
        self._documents, own = self._policies()
        loaded = session.adopt(self._documents, own)
        self._require_rules(loaded)
        self._native = [each for each in self._documents if each in session.compiled]
        #: By a case's params and exceptions, the policies with those.
        self._variants = {repr(({}, [])): loaded}
        spec = self._test.spec
        self._cases = [
            SettledCase(case, spec, self._place.at("cases", index), self._place)
            for index, case in enumerate(spec.cases)
        ]

    def run(self) -> Iterator[CaseResult]:
        document = self._place.document
        names: set[str] = set()
        for settled in self._cases:
            case, place = settled.case, settled.place
            line = document.line_of(place.path)
            result = CaseResult(suite=self._test.metadata.name, name=case.name, file=document.file, line=line)
            try:
                if case.name in names:
                    raise place.at("name").error(f'another case is named "{case.name}"')
                names.add(case.name)
                result.failures = self._failures(settled)
            except InputError as error:
                result.failures, result.broken = [str(problem) for problem in error.problems], True
            yield result

    def _policies(self) -> tuple[list[Document], list[Document]]:
        """All the test's policy documents, and those of them that are the user's own and not bundled."""
        document, given = self._place.document, self._test.spec.policies
        names = [name if name.startswith(PREFIX) else beside(document, name) for name in given or ()]
        documents: dict[Document, bool] = {}
        for index, name in enumerate(names or [self._default_policy()]):
            with blaming(self._place.at("policies", index)):
                for each in self._session.read(name):
                    documents[each] = documents.get(each, False) or not name.startswith(PREFIX)
        return list(documents), [each for each, own in documents.items() if own]

    def _default_policy(self) -> str:
        """The policy file of a test that names none: NAME.yaml beside NAME.test.yaml, or the test's own file."""
        file = self._place.document.file
        stem, extension = os.path.splitext(os.path.splitext(file)[0])
        for suffix in SUFFIXES if extension.lower() == ".test" else ():
            self._session.run.sources.add(stem + suffix)
            if os.path.isfile(stem + suffix):
                return stem + suffix
        if read_policies([file], allow_empty=True):
            return file
        help = 'list its files under "policies", or keep it in NAME.yaml beside NAME.test.yaml'
        raise self._place.error("the test has no policy", help, key=True)

    def _require_rules(self, loaded: Loaded) -> None:
        """Refuses a set with no rules, or with an exception that names nothing. Either lets a test pass wrongly."""
        raise_all(structs.replace(warning, level="error") for warning in loaded.warnings)
        if not loaded.policies.every_rule:
            raise self._place.at("policies").error("the test has no policy", "these hold only exceptions", key=True)

    def _failures(self, settled: SettledCase) -> list[str]:
        policies = self._variant(settled).policies
        if settled.case.images and self._signers is not None:
            require_signers(settled.case.images, self._signers, settled.at("images"))
        expected = Expected(settled.case.expect, policies, settled.at("expect"))
        outcomes: list[tuple[str, list[str]]] = []
        results: list[tuple[Rule, Result]] = []
        for sent in self._session.requests.of(settled):
            request = sent.request
            decision, differing = decide_case(policies, sent)
            found = [*expected.failures(decision), *differing]
            found += remedy_failures(policies, sent, decision, settled.case.overwrite)
            outcomes.append((printable(f"{request.target.kind} {request.name}: "), found))
            results += decision.results()
        failures = [(label if len(outcomes) > 1 else "") + each for label, found in outcomes for each in found]
        if not failures:
            self._session.run.coverage.record(results)
        return failures

    @cached_property
    def _signers(self) -> set[str] | None:
        """The signers that the policies have under the params of any case, since cases share `images`."""
        for settled in self._cases:
            with suppress(InputError):  # That case reports it.
                self._variant(settled)
        return signers_of([status for loaded in self._variants.values() for status in loaded.statuses])

    def _variant(self, settled: SettledCase) -> Loaded:
        """The policies with the params and exceptions of a case."""
        params, exceptions = settled.case.params or {}, settled.case.exceptions or []
        key = repr((params, exceptions))
        if key not in self._variants:
            by_document = self._route(params, settled)
            by_name = {dig(each.value, ("metadata", "name")): given for each, given in by_document.items()}
            cache = self._session.compiled.copy()
            for each in by_document:
                del cache[each]
            try:
                compile_documents(self._documents, params=by_name, cache=cache, find_base=self._session.find_base)
            except InputError as error:
                place = settled.at("params")
                raise InputError(*(place.problem(each.message, each.help) for each in error.problems)) from None
            with blaming(settled.at("exceptions")):
                documents = dict.fromkeys([*self._documents, *self._exceptions(settled)])
                loaded = compile_documents(documents, cache=cache, find_base=self._session.find_base)
                self._require_rules(loaded)
            self._variants[key] = loaded
        return self._variants[key]

    def _route(self, params: Object, settled: SettledCase) -> dict[Document, Object]:
        """Shares out the params of a case: each goes to every policy that has one of that name."""
        declared = {
            document: {key for policy in self._session.compiled[document] for key in policy.names.params}
            for document in self._native
        }
        known = set().union(*declared.values())
        for key in params.keys() - known:
            help = suggest(key, known) if known else "the policies have no params"
            raise settled.at("params", key).error(f'unknown param "{key}"', help, key=True)
        routed = {each: {key: params[key] for key in params if key in keys} for each, keys in declared.items()}
        return {document: given for document, given in routed.items() if given}

    def _exceptions(self, settled: SettledCase) -> Iterator[Document]:
        test = self._place.document
        for index, source in enumerate(settled.case.exceptions or ()):
            inline = not isinstance(source, str)
            documents = [Document(source, test.file)] if inline else self._session.read(beside(test, str(source)))
            exceptions = list(filter(is_exception, documents))
            if not exceptions:
                help = "an exception has apiVersion: admit.dev/v1 and kind: PolicyException"
                raise settled.at("exceptions", index).error("there is no PolicyException here", help)
            yield from exceptions
