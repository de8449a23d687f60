"""Bases: the user's own policies that others name in `extends`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise
from typing import Final, TypeAlias

from msgspec import Struct

from webhook.base.data import Object, dig
from webhook.base.errors import InputError
from webhook.base.text import closest, suggest
from webhook.documents import Document
from webhook.documents.convert import convert
from webhook.documents.place import Place
from webhook.loading.classify import type_of
from webhook.policy.bundled import PREFIX, bundled_names, name_ending_in
from webhook.policy.extends import Definition, definitions
from webhook.policy.model import Policy

#: Gives the Policy of a name, for the document that extends it. None if there is none.
FindBase: TypeAlias = Callable[[str, Document], Document | None]

_LONGEST_CHAIN: Final = 16


class MissingBase(InputError):
    """`extends` names a policy that is not there."""


class Bases(Struct, kw_only=True):
    """Finds what each document of one load extends, and has that loaded first."""

    #: Each Policy by name. A file's comes before a resource's.
    policies: Mapping[str, Document]
    #: By origin: the latest version of each resource, its last good one, and the one that the load has accepted.
    resources: Mapping[str, Document]
    last_good: Mapping[str, Document]
    accepted: Mapping[str, Document]
    #: The documents whose turn has come.
    settled: Collection[Document]
    #: Loads a document, which is or is not one of `policies`. Gives what it defines, or nothing if it is broken.
    load: Callable[[Document, bool], list[Definition]]
    files_stand_alone: bool
    find_elsewhere: FindBase | None

    def of(self, document: Document) -> list[Definition]:
        """The user's own policies that a document extends, in their versions in force. Raises `InputError`."""
        if not (name := base_name(document)):
            return []
        while cycle := _cycle_from(document, self._current_version):
            # A cycle is the fault of the resource that changed, so the others get its last good version.
            changed = next((each for each in cycle[1:] if each not in self.settled and self._has_changed(each)), None)
            if changed is None or self._has_changed(document):
                raise _cycle_error(cycle)
            self.load(changed, True)
        base = self._find(name, document)
        if base is None:
            raise _missing_base(document, self.policies, is_resource=document.file in self.resources)
        if self.files_stand_alone and base.file in self.resources and document.file not in self.resources:
            help = "make both files, or both resources"
            raise _extends_place(document).error("a policy file cannot extend a resource", help)
        return _members_named(document, self.load(base, name in self.policies))

    def _find(self, name: str, extension: Document) -> Document | None:
        return self.policies.get(name) or (self.find_elsewhere(name, extension) if self.find_elsewhere else None)

    def _current_version(self, name: str, extension: Document) -> Document | None:
        base = self._find(name, extension)
        return base and self.accepted.get(base.file, base)

    def _has_changed(self, document: Document) -> bool:
        return bool(self.last_good.get(document.file, document).value.get("spec") != document.value.get("spec"))


def policy_name(document: Document) -> str:
    """The name of a Policy of Admit's. Empty for any other document."""
    name = dig(document.value, ("metadata", "name"))
    return name if type(name) is str and type_of(document) == ("admit.dev", "Policy") else ""


def base_name(document: Document) -> str:
    """The name of the user's own Policy that a document extends, whole or by one member. Empty if there is none."""
    extends = dig(document.value, ("spec", "extends"))
    is_own = type(extends) is str and not extends.startswith(PREFIX) and policy_name(document)
    return extends.partition("/")[0] if is_own else ""


def _extends_place(document: Document) -> Place:
    return Place(document, ("spec", "extends"))


def _cycle_from(document: Document, find: FindBase) -> list[Document]:
    """The documents through which `extends` leads back to this one, starting with it. Empty if it does not.

    Raises `InputError` for a chain that is too long.
    """
    chain = [document]
    while name := base_name(chain[-1]):
        if name == policy_name(document):
            return chain
        base = find(name, chain[-1])
        if base is None or base in chain:
            break
        if len(chain) > _LONGEST_CHAIN:
            raise _extends_place(document).error(f'"extends" leads through more than {_LONGEST_CHAIN} policies')
        chain.append(base)
    return []


def _cycle_error(cycle: Sequence[Document]) -> InputError:
    names = " extends ".join(map(policy_name, [*cycle, cycle[0]]))
    return _extends_place(cycle[0]).error(f"a policy cannot extend itself: {names}", _bundled_help(cycle[0]))


def _missing_base(document: Document, known: Collection[str], is_resource: bool) -> InputError:
    """A `MissingBase`, unless a bundled set is surely meant. Raises `InputError` if the document is malformed."""
    convert(document, Policy)
    name = base_name(document)
    like = closest(name, [each for each in known if each != policy_name(document)])
    remedy = "apply that policy too" if is_resource else "name its file too, with another -p or as a path to lint"
    help = _bundled_help(document) or (f'did you mean "{like}"? If not, {remedy}' if like else remedy)
    error = InputError if PREFIX + name in bundled_names() else MissingBase
    return error(_extends_place(document).problem(f'no loaded Policy of admit.dev is named "{name}"', help))


def _members_named(document: Document, defined: Sequence[Definition]) -> list[Definition]:
    """Those of the policies that the base defines which `extends` names: all of them, or one as SET/MEMBER."""
    place, written = _extends_place(document), document.value["spec"]["extends"]
    if not defined:
        raise place.error(f'the policy "{base_name(document)}" does not load', "mend that first")
    members = [each for each in defined if written in (each.name, base_name(document))]
    if not members:
        raise place.error(f'no policy is named "{written}"', suggest(written, [each.name for each in defined]))
    return members


def bases_to_record(definition: Definition) -> Object:
    """What to merge into the last good version of a resource, so that it outlives its bases. Empty if it has none.

    It goes under `status`, which is removed from what users write.
    """
    documents = [place.document for _, place in definition.layers]
    bases = [
        {key: base.value[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": {"name": policy_name(base)}}
        for base, extension in pairwise(documents)
        if base_name(extension)
    ]
    return {"status": {"bases": bases}} if bases else {}


def recorded_bases(last_good: Document) -> list[Definition]:
    """What the last good version of a resource extended when it last loaded. Raises `InputError`."""
    defined: list[Definition] = []
    for value in dig(last_good.value, ("status", "bases")) or ():
        base = Document(value, last_good.file)
        defined = definitions(base, bases=_members_named(base, defined) if base_name(base) else ())
    return _members_named(last_good, defined)


def _bundled_help(document: Document) -> str:
    """Help for an `extends` that is a bundled name but for its start."""
    meant = name_ending_in(document.value["spec"]["extends"])
    return f'did you mean "{meant}"?' if meant else ""
