"""Bases: the user's own policies that others name in `extends`."""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from typing import Final, TypeAlias

from webhook.base.data import Object, dig
from webhook.base.errors import InputError
from webhook.base.text import suggest
from webhook.documents import Document
from webhook.documents.convert import convert
from webhook.documents.place import Place
from webhook.loading.classify import type_of
from webhook.policy.bundled import PREFIX, bundled_names
from webhook.policy.extends import Definition, definitions
from webhook.policy.model import Policy

#: Gives the Policy of a name, for the document that extends it. None if there is none.
FindBase: TypeAlias = Callable[[str, Document], Document | None]

_LONGEST_CHAIN: Final = 16


class MissingBase(InputError):
    """`extends` names a policy that is not there."""


def policy_name(document: Document) -> str:
    """The name of a Policy of Admit's. Empty for any other document."""
    name = dig(document.value, ("metadata", "name"))
    return name if type(name) is str and type_of(document) == ("admit.dev", "Policy") else ""


def base_name(document: Document) -> str:
    """The name of the user's own Policy that a document extends, whole or by one member. Empty if there is none."""
    extends = dig(document.value, ("spec", "extends"))
    is_own = type(extends) is str and not extends.startswith(PREFIX) and policy_name(document)
    return extends.partition("/")[0] if is_own else ""


def extends_place(document: Document) -> Place:
    return Place(document, ("spec", "extends"))


def cycle_from(document: Document, find: FindBase) -> list[Document]:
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
            raise extends_place(document).error(f'"extends" leads through more than {_LONGEST_CHAIN} policies')
        chain.append(base)
    return []


def cycle_error(cycle: Sequence[Document]) -> InputError:
    names = " extends ".join(map(policy_name, [*cycle, cycle[0]]))
    return extends_place(cycle[0]).error(f"a policy cannot extend itself: {names}", _bundled_help(cycle[0]))


def missing_base(document: Document, known: Collection[str]) -> InputError:
    """A `MissingBase`, unless a bundled set is surely meant. Raises `InputError` if the document is malformed."""
    convert(document, Policy)
    name = base_name(document)
    others = [each for each in known if each != policy_name(document)]
    help = _bundled_help(document) or suggest(name, others) or "load that policy too"
    error = InputError if PREFIX + name in bundled_names() else MissingBase
    return error(extends_place(document).problem(f'no loaded Policy of admit.dev is named "{name}"', help))


def members_named(document: Document, defined: Sequence[Definition]) -> list[Definition]:
    """Those of the policies that the base defines which `extends` names: all of them, or one as SET/MEMBER."""
    place, written = extends_place(document), document.value["spec"]["extends"]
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
        defined = definitions(base, bases=members_named(base, defined) if base_name(base) else ())
    return members_named(last_good, defined)


def _bundled_help(document: Document) -> str:
    """Help for an `extends` that is a bundled name but for its start."""
    written = document.value["spec"]["extends"]
    meant = next((name for name in bundled_names() if name.endswith((f":{written}", f"/{written}"))), None)
    return f'did you mean "{meant}"?' if meant else ""
