"""The functions that ask who signed an image, bound to a policy's signers. docs/signatures.md is their reference."""

from collections.abc import Sequence
from contextlib import suppress
from threading import Lock
from typing import TYPE_CHECKING, Final

from msgspec import Struct

from webhook.base.data import JSON
from webhook.base.memo import memoize
from webhook.engine.lookups import CallFailed, Pending, Questions
from webhook.engine.request import Request
from webhook.engine.rule import Check, Finding
from webhook.expr.budget import MAP_STEPS, OverBudget
from webhook.expr.errors import EvaluationError
from webhook.expr.functions.function import Function, table
from webhook.kube.glob import Matcher
from webhook.kube.image import Image, parse_image

if TYPE_CHECKING:  # Few policies have signers.
    from webhook.kube.signers import Signer, Verification

#: What asking about one image and signer costs of the budget.
_QUESTION_STEPS: Final = 10
_MAX_TYPES: Final = 32
_IMAGE: Final = "string|null"
#: In the memo of a request that is only run to gather questions, those so far.
_GATHERED: Final = object()


class NamedSigner(Struct, frozen=True):
    name: str
    #: Takes `registry/repository`.
    is_for: Matcher
    signer: "Signer"
    #: Who it is, for a denial.
    description: str


class Signers:
    """A policy's signers. An image that is null, has no digest or is for none of them is signed by nobody."""

    def __init__(self, members: Sequence[NamedSigner] = (), param: str = "") -> None:
        self.members = members
        #: The param that lists them, if one does.
        self.param = param
        #: The predicate types that the policy has read. None stands for all.
        self._types: frozenset[str] | None = frozenset() if members else None
        self._lock = Lock()
        self._for_reference = memoize(self._find)
        self.functions = table(
            Function("signed", (_IMAGE,), "boolean", self._signed, takes_context=True),
            Function(
                "signed_by", (_IMAGE, "string"), "boolean", self._signed_by, prepare={1: self._name}, takes_context=True
            ),
            Function("signers", (_IMAGE,), "array[string]", self._signers, takes_context=True),
            Function(
                "attestations",
                (_IMAGE, "string|array[string]"),
                "array",
                self._attestations,
                prepare={1: self._note_types},
                takes_context=True,
            ),
            Function("signature_summary", (_IMAGE,), "string", self._summary, takes_context=True),
        )

    def _find(self, reference: str | None) -> tuple[Image, Sequence[NamedSigner]]:
        """The image without its tag, and the signers that are for it."""
        if reference is None:
            return Image(None, "", None, None), ()
        parsed = parse_image(reference).normalized()
        image = Image((parsed.registry or "").lower(), parsed.repository, None, parsed.digest)
        return image, [each for each in self.members if each.is_for(image.name)]

    def _name(self, name: str) -> str:
        names = [each.name for each in self.members]
        if names and name not in names:
            raise ValueError(f"the policy has no such signer; it has {', '.join(names)}")
        return name

    def _note_types(self, types: str | list[str]) -> set[str]:
        """Runs at load for constants, so that one answer serves all the policy's calls and holds nothing else."""
        wanted = {types} if isinstance(types, str) else set(types)
        with self._lock:
            if self._types is not None and not wanted <= self._types:
                more = self._types | wanted
                self._types = more if len(more) <= _MAX_TYPES else None
        return wanted

    def _ask(self, request: Request, image: Image, signer: NamedSigner) -> "Verification | None":
        """None for an image with no digest, and for a missing answer while questions are gathered."""
        if not image.digest:
            return None
        request.spend(_QUESTION_STEPS)
        try:
            return request.lookups.images.verification(image, signer.signer, True, signer.name, self._types)
        except CallFailed as failure:
            # As an error of the data, it is reported for this container alone, and an exception can cover it.
            raise EvaluationError(str(failure)) from None
        except Pending as pending:
            if (gathered := request.memo.get(_GATHERED)) is None:
                raise
            pending.add_to(gathered)
            return None

    def _verified(self, request: Request, reference: str | None) -> list[tuple[NamedSigner, "Verification"]]:
        image, members = self._for_reference(reference)
        return [(each, found) for each in members if (found := self._ask(request, image, each))]

    def _signed(self, request: Request, reference: str | None) -> bool:
        """One signature settles it, even if another signer's could not be fetched."""
        image, members = self._for_reference(reference)
        failure = None
        for each in members:
            try:
                if (found := self._ask(request, image, each)) and found.signed:
                    return True
            except EvaluationError as error:
                failure = failure or error
        if failure:
            raise failure
        return False

    def _signed_by(self, request: Request, reference: str | None, name: str) -> bool:
        image, members = self._for_reference(reference)
        return any((found := self._ask(request, image, each)) and found.signed for each in members if each.name == name)

    def _signers(self, request: Request, reference: str | None) -> list[str]:
        """Each name has a key or an identity of its own behind it, so that one party never counts twice."""
        from webhook.kube.signers import with_own_makers  # Few policies have signers.

        signed = [(each.name, found.signed_by) for each, found in self._verified(request, reference) if found.signed]
        signed.sort(key=lambda each: len(each[1]))
        return sorted(signed[position][0] for position in with_own_makers([makers for _, makers in signed]))

    def _attestations(self, request: Request, reference: str | None, wanted: set[str]) -> list[JSON]:
        verified = self._verified(request, reference)
        request.spend(sum(MAP_STEPS * len(found.attestations) for _, found in verified))
        return [
            {"signer": signer.name, "predicateType": each.predicate_type, "predicate": each.predicate}
            for signer, found in verified
            for each in found.attestations
            if each.predicate_type in wanted
        ]

    def _summary(self, request: Request, reference: str | None) -> str:
        image, members = self._for_reference(reference)
        if not self.members:
            return "the policy has no signers"
        if not members:
            return "no signer of the policy is for this image"
        if not image.digest:
            return "it has no digest, and a tag is never taken as verified"
        return "; ".join(
            f'wanted signer "{signer.name}" ({signer.description}), found {_found(found)}'
            for signer, found in self._verified(request, reference)
        )


def _found(verification: "Verification") -> str:
    if not verification.signed and verification.found:
        return verification.found
    types = ", ".join(dict.fromkeys(each.predicate_type for each in verification.attestations))
    signature = "its signature" if verification.signed else "no signature"
    return f"{signature} and {f'attestations of type {types}' if types else 'no attestation'}"


def gathering(check: Check) -> Check:
    """Wrap a check so that, when it has to wait for one image, it asks about all the others too.

    It is run again on a copy of the request, as if each missing answer were "unsigned", and only its questions count.
    """

    def run(request: Request) -> Sequence[Finding] | None:
        try:
            return check(request)
        except Pending as pending:
            questions: Questions = dict(pending.questions)
        rehearsal = request.replace()
        rehearsal.find_pod(request.pod_path, request.prediction)
        rehearsal.compared, rehearsal.memo[_GATHERED] = False, questions
        with suppress(Exception, OverBudget, Pending):
            check(rehearsal)
        raise Pending(questions)

    return run


NO_SIGNERS: Final = Signers()
