"""What loading gives: a policy set, and what became of each document."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

from msgspec import Struct

from webhook.base.data import Object
from webhook.base.errors import Problem
from webhook.documents import Document
from webhook.engine.exceptions import CompiledException
from webhook.engine.mutator import Mutator
from webhook.engine.policy_set import PolicySet
from webhook.engine.rule import Rule
from webhook.loading.bases import bases_to_record
from webhook.policy.bundled import FOLDER
from webhook.policy.compile import CompiledPolicy
from webhook.policy.dangling import Dangling

if TYPE_CHECKING:  # Kyverno's front end is slow to import, so that waits until one of its documents comes.
    from webhook.kyverno.load import Lowered

#: Lint's errors for each policy, by all that they depend on. It is kept from one load of some files to the next.
Linted: TypeAlias = dict[tuple[object, ...], list[Problem]]


class DocumentStatus(Struct):
    """What became of one document."""

    document: Document
    #: The mistakes in the document itself.
    problems: list[Problem] = []
    #: The Kyverno features that it uses and Admit lacks. The rules that use them are not in `rules`.
    unsupported: list[Problem] = []
    #: Where it conflicts with an earlier document, as by having the same name.
    clashes: list[Problem] = []
    #: For an exception, each name in it that no policy or rule has.
    dangling: list[Dangling] = []
    #: Its problem is that it extends a policy that is not there.
    lacks_base: bool = False
    rules: list[Rule] = []
    #: For a Policy of Admit's: that policy, or one for each member of the set that it extends.
    native: list[CompiledPolicy] = []
    #: For a PolicyException of Admit's.
    exception: CompiledException | None = None
    #: For any document of Kyverno's.
    kyverno: "Lowered | None" = None

    @property
    def mutators(self) -> list[Mutator]:
        return self.kyverno.mutators if self.kyverno else []

    @property
    def every_rule(self) -> list[Rule]:
        return [*self.rules, *self.mutators]


class Loaded(Struct):
    """A policy set, with the warnings and the status of each document that loading it gave."""

    policies: PolicySet = PolicySet(())
    #: To be shown: exceptions that name nothing, and what `skip_unsupported` left out.
    warnings: list[Problem] = []
    #: One for each file document, and one for the version in force of each resource that has one.
    statuses: list[DocumentStatus] = []
    #: By origin, why the latest version of a resource is not in force.
    errors: dict[str, str] = {}
    #: By origin, the version of each resource that is in force.
    accepted: dict[str, Document] = {}
    #: The origins in `errors` whose latest version extends a policy that is not there.
    orphans: set[str] = set()
    #: Admit's exceptions: the names of the files', and by origin the statuses of the resources', which end `statuses`.
    file_exceptions: set[str] = set()
    resource_exceptions: dict[str, DocumentStatus] = {}

    @property
    def native(self) -> list[CompiledPolicy]:
        return [policy for status in self.statuses for policy in status.native]

    def own_policies(self, files: Iterable[Document] | None = None) -> list[CompiledPolicy]:
        """The policies in Admit's format that are not bundled. With `files`, only those of these documents."""
        own = [each for each in self.statuses if each.native and not each.document.file.startswith(FOLDER + os.sep)]
        among = None if files is None else set(files)
        return [policy for each in own if among is None or each.document in among for policy in each.native]

    @property
    def bases(self) -> dict[str, Object]:
        """By origin, what to merge into a resource that has loaded when it is recorded as the last good version."""
        resources = (each for each in self.statuses if each.native and each.document.file in self.accepted)
        return {each.document.file: bases_to_record(each.native[0].definition) for each in resources}

    @property
    def cache(self) -> dict[Document, list[CompiledPolicy]]:
        """The `cache` that spares the next load from compiling these documents again."""
        return {status.document: status.native for status in self.statuses if status.native}


def as_written(document: Document) -> tuple[str, int, str, str]:
    """All that compiling a document depends on, the positions of its fields included."""
    return document.file, document.line, document.text, repr(document.value)
