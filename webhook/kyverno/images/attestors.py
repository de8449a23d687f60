"""Sets of attestors, and whether enough of a set vouch for an image."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from msgspec import Struct, json, structs, to_builtins

from webhook.base.memo import memoize
from webhook.documents.place import Place
from webhook.expr.errors import EvaluationError
from webhook.kube.image import registry_named_by
from webhook.kube.signers import Signer, with_own_makers
from webhook.kyverno.images import model
from webhook.kyverno.images.signers import refuse_unsupported, signers_of
from webhook.kyverno.variables.scope import NameScope, RuleState
from webhook.kyverno.variables.templates import ValueTemplate, fill


class Wanted(Struct, frozen=True):
    """A signer, and where its policy has it."""

    signer: Signer
    #: Such as `attestors[0].entries[1].keys`.
    label: str
    #: Whether the policy spells out the host of `signer.repository`.
    names_repository: bool


class Vote(Struct, frozen=True):
    """Who vouches for an image, as in `Verification.signed_by`. If nobody does, why not."""

    makers: frozenset[str] = frozenset()
    reasons: tuple[str, ...] = ()
    #: It could not be found out.
    undecided: bool = False


Ballot: TypeAlias = Callable[[Wanted], Vote]


class Quorum(Struct, frozen=True):
    """A set of attestors whose variables are filled."""

    label: str
    members: "Sequence[Wanted | Quorum]"
    #: 0 for all of them.
    count: int

    def everyone(self) -> Iterator[Wanted]:
        for member in self.members:
            yield from member.everyone() if isinstance(member, Quorum) else (member,)

    def vote(self, ballot: Ballot) -> Vote:
        votes = [member.vote(ballot) if isinstance(member, Quorum) else ballot(member) for member in self.members]
        ayes, needed = [vote.makers for vote in votes if vote.makers], self.count or len(votes)
        reached = len(with_own_makers(ayes)) if self.count else len(ayes)
        if reached >= needed:
            return Vote(frozenset().union(*ayes))
        reasons = [reason for vote in votes for reason in vote.reasons]
        if self.count > 1:
            reasons.insert(0, f".{self.label}: {needed} distinct signers are needed, and {reached} verified")
        return Vote(reasons=tuple(reasons), undecided=reached + sum(vote.undecided for vote in votes) >= needed)


class CompiledSet:
    """A set of attestors as it is written. Its entries take their `annotations` and `repository` from `outer`."""

    def __init__(
        self,
        written: model.AttestorSet,
        outer: model.ImageCheck | model.Attestor,
        label: str,
        scope: NameScope,
        place: Place,
    ) -> None:
        self._label, self._count = label, written.count
        self._entries: list[CompiledSet | _Entry] = []
        for index, entry in enumerate(written.entries):
            where, name = place.at("entries", index), f"{label}.entries[{index}]"
            sorts = [key for key in ("keys", "certificates", "keyless", "attestor") if getattr(entry, key)]
            if len(sorts) != 1:
                raise where.error("exactly one of keys, certificates, keyless and attestor is needed")
            annotations = outer.annotations if entry.annotations is None else entry.annotations
            entry = structs.replace(entry, annotations=annotations, repository=entry.repository or outer.repository)
            if entry.attestor:
                inner = CompiledSet(entry.attestor, entry, f"{name}.attestor", scope, where.at("attestor"))
                self._entries.append(inner)
            else:
                self._entries.append(_Entry(entry, f"{name}.{sorts[0]}", scope, where))
        if not self._entries:
            raise place.error("a set of attestors needs an entry")
        # A variable may give any number of keys.
        sizes = [len(each.fixed) if isinstance(each, _Entry) else 1 for each in self._entries]
        if written.count < 0 or (all(sizes) and written.count > sum(sizes)):
            raise place.at("count").error("count must be from 1 to the number of entries and keys")

    def filled(self, state: RuleState) -> Quorum:
        members: list[Wanted | Quorum] = []
        for entry in self._entries:
            members += entry.wanted(state) if isinstance(entry, _Entry) else [entry.filled(state)]
        return Quorum(self._label, members, self._count)


class _Entry:
    """An attestor that is no set. Its texts may hold variables, as for a key from a ConfigMap."""

    def __init__(self, attestor: model.Attestor, label: str, scope: NameScope, place: Place) -> None:
        refuse_unsupported(attestor, place)
        self._label, self._template = label, ValueTemplate(to_builtins(attestor), scope, place)
        self._names_repository = "{{" not in attestor.repository or bool(registry_named_by(attestor.repository))
        self._parsed = memoize(self._parse, 64)
        try:
            #: Empty if it has variables.
            self.fixed = self._parse(json.encode(self._template.skeleton)) if self._template.constant else []
        except ValueError as error:
            raise place.error(str(error)) from None

    def _parse(self, text: bytes) -> list[Wanted]:
        signers = signers_of(json.decode(text, type=model.Attestor))
        return [Wanted(signer, self._label, self._names_repository) for signer in signers]

    def wanted(self, state: RuleState) -> list[Wanted]:
        if self.fixed:
            return self.fixed
        values = self._template.values(state)
        # An empty subject, or empty roots, would widen the trust.
        if not all(type(value) is str and value.strip() for value in values):
            raise EvaluationError(f".{self._label}: a variable must give a string that is not empty")
        try:
            return self._parsed(json.encode(fill(self._template.skeleton, values)))
        except ValueError as error:
            raise EvaluationError(f".{self._label}: {error}") from None
