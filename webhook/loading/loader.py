"""Compiles documents in the order that they need, and finds their clashes and the version in force of a resource."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from webhook.base.data import Object, Path, dig
from webhook.base.errors import InputError, Problem
from webhook.base.text import suggest
from webhook.documents import Document
from webhook.engine.policy_set import PolicySet
from webhook.engine.rule import Rule
from webhook.kyverno.host import WEBHOOK, Host
from webhook.loading.bases import Bases, FindBase, MissingBase, base_name, policy_name, recorded_bases
from webhook.loading.classify import format_of, is_exception, type_of
from webhook.loading.loaded import DocumentStatus
from webhook.policy.compile import CompiledPolicy, compile_policies
from webhook.policy.exceptions import changed_policies, compile_exception
from webhook.policy.extends import Definition
from webhook.policy.model import API_VERSION

if TYPE_CHECKING:  # Kyverno's front end is slow to import, so that waits until one of its documents comes.
    from webhook.kyverno.exceptions import KyvernoException


class Loader(Struct):
    """Compiles each document once, against those that it has kept before."""

    #: None where no cluster is involved.
    resources: Mapping[str, Document] | None = None
    last_good: Mapping[str, Document] = {}
    skip_unsupported: bool = False
    params: Mapping[str, Object] = {}
    cache: dict[Document, list[CompiledPolicy]] = {}
    host: Host = WEBHOOK
    files_stand_alone: bool = False
    find_base: FindBase | None = None
    #: What an earlier load made of its documents, and the rules that its exceptions were compiled against.
    earlier: Mapping[Document, DocumentStatus] = {}
    earlier_by_policy: Mapping[str, list[Rule]] = {}
    errors: dict[str, str] = {}
    accepted: dict[str, Document] = {}
    orphans: set[str] = set()
    kyverno_exceptions: "list[KyvernoException]" = []
    #: The same by each policy that they name, less its namespace.
    _kyverno_exceptions_by_policy: "dict[str, list[KyvernoException]]" = {}
    _kept: list[DocumentStatus] = []
    _is_resource: set[Document] = set()
    _bases: Bases = NotImplemented
    #: The status of each document whose turn has come. None while that lasts, and for a resource that is not in force.
    _settled: dict[Document, DocumentStatus | None] = {}
    _by_policy: Mapping[str, list[Rule]] | None = None
    #: The names in which that differs from `earlier_by_policy`, as far as an exception can tell.
    _changed_policies: set[str] = set()
    #: The place at which each name is first defined, by the noun for what it names and the name.
    _places: dict[tuple[str, str], str] = {}
    #: Where each custom workload has its pod template, by group and kind.
    _pod_paths: dict[tuple[str, str], Path] = {}

    def run(self, files: Iterable[Document]) -> list[DocumentStatus]:
        resources = dict.fromkeys((self.resources or {}).values())
        documents = sorted([*files, *resources], key=lambda each: _compile_order(each, each in resources))
        self._is_resource = set(resources)
        self._bases = Bases(
            policies={name: each for each in reversed(documents) if (name := policy_name(each))},
            resources=self.resources or {},
            last_good=self.last_good,
            accepted=self.accepted,
            settled=self._settled,
            load=self._defined_by,
            files_stand_alone=self.files_stand_alone,
            find_elsewhere=self.find_base,
        )
        for document in documents:
            self._settle(document)
        # Admit's rules run before Kyverno's, whichever came from files.
        return sorted(self._kept, key=lambda status: _compile_order(status.document, False))

    def _settle(self, document: Document) -> DocumentStatus | None:
        """Load a document, once: in its turn, or sooner if another extends it."""
        if document not in self._settled:
            self._settled[document] = None
            if document in self._is_resource:
                self._settled[document] = self._add_resource(document)
            else:
                self._settled[document] = status = self._status(document)
                self._keep(status)
        return self._settled[document]

    def _add_resource(self, latest: Document) -> DocumentStatus | None:
        """Keep the latest version of a resource if it loads, or else its last good version if that does.

        That is tried with its bases as they are now, and then as they were.
        """
        origin = latest.file
        last_good = self.last_good.get(origin, latest)
        attempts = [(version, False) for version in dict.fromkeys([latest, last_good])]
        if origin in self.last_good and base_name(last_good):
            attempts.append((last_good, True))
        for version, as_recorded in attempts:
            status = self._status(version, as_recorded)
            unsupported = [] if self.skip_unsupported else status.unsupported
            if not (problems := [*status.problems, *unsupported, *status.clashes]):
                self.accepted[origin] = version
                self._keep(status)
                return status
            self.errors.setdefault(origin, str(InputError(*dict.fromkeys(problems))))
            if status.lacks_base and version is latest:
                self.orphans.add(origin)
        return None

    def _keep(self, status: DocumentStatus) -> None:
        self._kept.append(status)
        for noun, name, file, line in _names_of(status):
            self._places.setdefault((noun, name), f"{file}:{line}")
        for kind, path in (each for rule in status.rules for each in rule.pod_paths):
            self._pod_paths.setdefault((kind.group, kind.kind), path)
        if exception := status.kyverno and status.kyverno.exception:
            self.kyverno_exceptions.append(exception)
            for name in {_without_namespace(entry.policy_name) for entry in exception.source.spec.exceptions}:
                self._kyverno_exceptions_by_policy.setdefault(name, []).append(exception)

    def _status(self, document: Document, as_recorded: bool = False) -> DocumentStatus:
        try:
            status = self._compile(document, as_recorded)
        except InputError as error:
            return DocumentStatus(document, error.problems, lacks_base=isinstance(error, MissingBase))
        except Exception as error:  # Whatever is wrong with one resource, the others must load.
            if self.resources is None:
                raise
            return DocumentStatus(document, [Problem(f"cannot compile: {error!r}")])
        status.clashes = list(self._clashes(status))
        return status

    def _compile(self, document: Document, as_recorded: bool) -> DocumentStatus:
        if format_of(document) == "kyverno":
            return self._compile_kyverno(document)
        if is_exception(document):
            return self._compile_exception(document)
        if (kind := type_of(document)[1]) != "Policy":
            help = suggest(str(kind), ("Policy", "PolicyException", "Test"))
            raise InputError(document.problem(("kind",), f'unknown kind "{kind}" for {API_VERSION}', help))
        bases = recorded_bases(document) if as_recorded else self._bases.of(document)
        native = self.cache.get(document)
        if native is None or (bases and bases != [policy.definition.base for policy in native]):
            native = self.cache[document] = compile_policies(document, self.params.get(policy_name(document)), bases)
        return DocumentStatus(document, rules=[rule for policy in native for rule, _ in policy.rules], native=native)

    def _compile_kyverno(self, document: Document) -> DocumentStatus:
        """A policy's exceptions are compiled into it, so its earlier form holds only while those are the same."""
        from webhook.kyverno.load import lower_document

        name = str(dig(document.value, ("metadata", "name")))
        exceptions = self._kyverno_exceptions_by_policy.get(_without_namespace(name), [])
        lowered = known.kyverno if (known := self.earlier.get(document)) else None
        if lowered is None or lowered.embedded != lowered.named_by(exceptions):
            lowered = lower_document(document, exceptions, self.host)
        return DocumentStatus(document, lowered.problems, lowered.unsupported, rules=lowered.rules, kyverno=lowered)

    def _compile_exception(self, document: Document) -> DocumentStatus:
        if self._by_policy is None:
            self._by_policy = PolicySet(rule for status in self._kept for rule in status.every_rule).by_policy
            self._changed_policies = changed_policies(self.earlier_by_policy, self._by_policy)
        if known := self.earlier.get(document):
            changed = self._changed_policies  # The advice on a dangling name depends on all the others.
            if not changed or (not known.dangling and changed.isdisjoint(document.value["spec"]["policies"])):
                return structs.replace(known)
        exception, dangling = compile_exception(document, self._by_policy)
        return DocumentStatus(document, dangling=dangling, exception=exception)

    def _defined_by(self, base: Document, in_set: bool) -> list[Definition]:
        status = self._settle(base) if in_set else self._status(base)
        return [policy.definition for policy in status.native] if status else []

    def _clashes(self, status: DocumentStatus) -> Iterator[Problem]:
        for noun, name, file, line in _names_of(status):
            other = self._places.get((noun, name))
            if other and noun == "Kyverno policy":
                taken = status.document.problem(("metadata", "name"), "the name is taken", f"see {other}")
                yield structs.replace(taken, message=f'{type_of(status.document)[1]} "{name}": {taken.message}')
                return
            if other:
                yield Problem(f'another {noun} is named "{name}"', f"the other is at {other}", file, line)
        paths = dict(self._pod_paths)
        for rule in status.rules:
            for kind, path in rule.pod_paths:
                if paths.setdefault((kind.group, kind.kind), path) != path:
                    message = f"another policy puts the pod template of {kind.kind} elsewhere"
                    yield Problem(message, file=rule.policy.file, line=rule.policy.line)


def _names_of(status: DocumentStatus) -> Iterator[tuple[str, str, str, int]]:
    """What a document defines under a name that must be unique: the noun for it, the name, the file and the line."""
    if (lowered := status.kyverno) and lowered.kind in ("ClusterPolicy", "Policy"):  # Even if none of its rules run.
        yield "Kyverno policy", lowered.name, lowered.file, lowered.line
    for policy in {rule.policy.name: rule.policy for rule in status.every_rule}.values():
        yield "policy", policy.name, policy.file, policy.line
    if exception := status.exception:
        yield "exception", exception.name, exception.file, exception.line


def _without_namespace(name: str) -> str:
    return name.rpartition("/")[2]


def _compile_order(document: Document, is_resource: bool) -> tuple[int, bool, bool]:
    """Sorts Kyverno's exceptions before the policies that embed them, and Admit's after those that they name."""
    kyverno = format_of(document) == "kyverno"
    stage = 1 if not is_exception(document) else 0 if kyverno else 2
    return stage, is_resource, kyverno
