"""What the tests of one run share."""

import functools
import os
from collections.abc import Sequence
from contextlib import suppress

from webhook.base.data import dig
from webhook.base.errors import InputError
from webhook.documents import SUFFIXES, Document
from webhook.lint.crds import crds_in, needs_crds, read_crds
from webhook.lint.policies import lint
from webhook.loading.bases import policy_name
from webhook.loading.compile import compile_documents
from webhook.loading.load import read_policies
from webhook.loading.loaded import Loaded
from webhook.policy.bundled import PREFIX
from webhook.policy.compile import CompiledPolicy
from webhook.testing.discovery import candidates
from webhook.testing.requests import CaseRequests
from webhook.testing.results import Run
from webhook.testing.sources import beside


class Session:
    """What the tests of one run share, so that each policy is read, compiled and linted once."""

    def __init__(self, run: Run, paths: Sequence[str], crd_paths: Sequence[str], lint: bool) -> None:
        self.run = run
        self.requests = CaseRequests(run.sources)
        self.compiled: dict[Document, list[CompiledPolicy]] = {}
        self._lint = lint
        # As in `admit lint`, the CustomResourceDefinitions among the paths count too, but are sought only if needed.
        self._crds = functools.cache(
            lambda seek: [*(crds_in(candidates(paths)) if seek else ()), *read_crds(crd_paths)]
        )
        self._linted: set[Document] = set()
        #: By the name of a Policy, and then by file, line and value.
        self._documents: dict[str, dict[tuple[str, int, str], Document]] = {}
        self._read: dict[str, list[Document]] = {}

    def read(self, name: str) -> list[Document]:
        """The policies and exceptions at a path or bundled name. One reached by two names is the same `Document`."""
        if name not in self._read:
            if not name.startswith(PREFIX):
                self.run.sources.add(name)
            self._read[name] = [*map(self._shared, read_policies([name]))]
        return self._read[name]

    def _shared(self, document: Document) -> Document:
        namesakes = self._documents.setdefault(policy_name(document), {})
        return namesakes.setdefault((os.path.realpath(document.file), document.line, repr(document.value)), document)

    def read_named_by(self, test: Document) -> None:
        """Read a test's policy files early, since they may hold the base of another. Its suite reports any mistake."""
        names = dig(test.value, ("spec", "policies"))
        for name in names if type(names) is list else ():
            if type(name) is str and not name.startswith(PREFIX):
                with suppress(InputError):
                    self.read(beside(test, name))

    def find_base(self, name: str, extension: Document) -> Document | None:
        """The policy of a name among the files of the run, or else beside the extension. Of several, the nearest."""
        here = os.path.realpath(extension.file)
        if name not in self._documents:
            for entry in sorted(os.listdir(os.path.dirname(here))):
                if entry.endswith(SUFFIXES):
                    with suppress(InputError):
                        self.read(beside(extension, entry))
        found = self._documents.get(name, {}).values()
        return max(found, key=lambda each: os.path.commonpath([here, os.path.realpath(each.file)]), default=None)

    def adopt(self, documents: Sequence[Document], own: Sequence[Document]) -> Loaded:
        """Compile `documents`, and lint and count the coverage of those that are the user's `own`."""
        loaded = compile_documents(documents, cache=self.compiled, find_base=self.find_base)
        self.run.coverage.include(loaded, {each.file for each in own})
        fresh = [each for each in own if each in self.compiled and each not in self._linted]
        if self._lint and fresh:
            self._linted.update(fresh)
            policies = [policy for each in fresh for policy in self.compiled[each]]
            with self.run.noting_problems():
                self.run.problems += lint(policies, self._crds(needs_crds(policies)))
        return loaded
