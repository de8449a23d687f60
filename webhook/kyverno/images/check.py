"""One item of `verifyImages`: which images it is for, and what it says of one."""

import re
from functools import partial
from itertools import product
from typing import Final

from msgspec import structs

from webhook.base.data import JSON
from webhook.documents.place import Place
from webhook.engine.lookups import CallFailed, Pending, Questions
from webhook.kube.glob import compile_globs
from webhook.kube.image import HUB_HOSTS, Image, registry_named_by
from webhook.kube.signers import Verification
from webhook.kyverno.credentials import explaining
from webhook.kyverno.errors import Unsupported
from webhook.kyverno.images import model
from webhook.kyverno.images.attestations import CompiledAttestation, seeing
from webhook.kyverno.images.attestors import CompiledSet, Quorum, Vote, Wanted
from webhook.kyverno.images.extract import FoundImage
from webhook.kyverno.model import Body
from webhook.kyverno.validate.bodies import compile_body, compile_message
from webhook.kyverno.validate.outcome import Remark
from webhook.kyverno.variables.image_data import refuse_insecure
from webhook.kyverno.variables.scope import NameScope, RuleState

_HTTPS_PORT: Final = re.compile(r":0*+443\Z")


class CompiledCheck:
    def __init__(self, written: model.ImageCheck, scope: NameScope, place: Place) -> None:
        if written.type == "Notary":
            raise Unsupported(place.at("type"), "Notary")
        if written.cosign_oci11:
            raise Unsupported(place.at("cosignOCI11"), "cosignOCI11")
        refuse_insecure(written.image_registry_credentials, place)
        check = _in_current_form(written)
        globs = check.image_references
        if not globs:
            raise place.error("imageReferences is needed")
        if any("{{" in glob for glob in (*globs, *check.skip_image_references)):
            raise place.error("imageReferences and skipImageReferences cannot hold variables")
        self._matches, self._skips = compile_globs(globs), compile_globs(check.skip_image_references)
        # Whoever may write a Policy in one namespace must not choose the hosts that Admit contacts.
        self._may_name, self._hosts = not scope.namespace, {registry_named_by(glob) for glob in globs}
        self._sets = [
            CompiledSet(each, check, f"attestors[{index}]", scope, place.at("attestors", index))
            for index, each in enumerate(check.attestors)
        ]
        self._attestations = [
            CompiledAttestation(each, check, f"attestations[{index}]", scope, place.at("attestations", index))
            for index, each in enumerate(check.attestations)
        ]
        self._deny = None
        if check.validate.deny:
            scope, where = structs.replace(scope, declared=None), place.at("validate")
            message = compile_message(check.validate.message, scope, where.at("message"))
            self._deny = compile_body(Body(deny=check.validate.deny), message, scope, where)
        self._credentials = check.image_registry_credentials
        self.mutates_digest = check.mutate_digest
        self.needs_digest = check.verify_digest or bool(self._sets or self._attestations)

    def is_for(self, found: FoundImage) -> bool:
        """Any spelling counts, so an image stays in once it is pinned, and cannot leave by another name."""
        own = found.described
        tag, digest = (f"{mark}{own[key]}" if key in own else "" for mark, key in ((":", "tag"), ("@", "digest")))
        # A digest alone may be that of any tag, so `app:*` takes it in.
        ends = {tag or ":", digest, tag + digest} - {""}
        names = {f"{own['registry']}/{own['path']}", *_spellings(found.image)}
        return any(self._matches(name + end) for name in names for end in ends)

    def skips(self, found: FoundImage) -> bool:
        """A tag beside a digest does not count, since it says nothing of what will run."""
        return self._skips(found.reference)

    def _named(self, image: Image) -> bool:
        return self._may_name and (image.registry or "").lower() in self._hosts

    def digest_of(self, found: FoundImage, state: RuleState) -> str:
        image = structs.replace(found.image, tag=found.image.tag or "latest")
        with explaining(self._credentials):
            return state.request.lookups.images.digest(image, self._named(image))

    def fault_in(self, found: FoundImage, state: RuleState) -> Remark | None:
        """What keeps an image that has any digest it needs from passing. Raises one `Pending` for all its signers."""
        state = structs.replace(state, variables={**state.root(), "image": found.described}, loaded={})
        demands: list[tuple[Quorum, CompiledAttestation | None]] = [(each.filled(state), None) for each in self._sets]
        demands += [(each.filled(state), about) for about in self._attestations for each in about.sets]
        answers = self._answers(found.image, [each for quorum, _ in demands for each in quorum.everyone()], state)
        predicates: dict[str, list[JSON]] = {}

        def ballot(about: CompiledAttestation | None, wanted: Wanted) -> Vote:
            answer = answers[wanted]
            if isinstance(answer, CallFailed):
                return Vote(reasons=(str(answer),), undecided=True)
            if about:
                return about.vote(wanted.label, answer, state, predicates.setdefault(about.name, []))
            if answer.signed:
                return Vote(frozenset(answer.signed_by or [wanted.label]))
            return Vote(reasons=(f".{wanted.label}: not signed by this signer: found {answer.found}",))

        for quorum, about in demands:
            vote = quorum.vote(partial(ballot, about))
            if not vote.makers:
                message = f"failed to verify image {found.reference}: {'; '.join(dict.fromkeys(vote.reasons))}"
                return Remark("error" if vote.undecided else "fail", message)
        predicates.pop("", None)
        return self._denial(predicates, state)

    def _answers(self, image: Image, wanted: list[Wanted], state: RuleState) -> dict[Wanted, Verification | CallFailed]:
        answers: dict[Wanted, Verification | CallFailed] = {}
        questions: Questions = {}
        # One answer serves every tag of a digest, and holds only the attestations that this item reads.
        image = Image((image.registry or "").lower(), image.repository, None, image.digest)
        types = frozenset(each.predicate_type(state) for each in self._attestations)
        registries = state.request.lookups.images
        for each in wanted:
            named = self._may_name and each.names_repository if each.signer.repository else self._named(image)
            try:
                with explaining(self._credentials):
                    answers[each] = registries.verification(image, each.signer, named, each.label, types)
            except CallFailed as failure:
                answers[each] = failure
            except Pending as pending:
                pending.add_to(questions)
        if questions:
            raise Pending(questions)
        return answers

    def _denial(self, predicates: dict[str, list[JSON]], state: RuleState) -> Remark | None:
        """Where an attestation has several statements, `validate.deny` is tried on each."""
        if not self._deny:
            return None
        for chosen in product(*predicates.values()):
            if remarks := self._deny(seeing(state, dict(zip(predicates, chosen, strict=True)))):
                return Remark(remarks[0].result, f"validation in verifyImages failed: {remarks[0].message}")
        return None


def _spellings(image: Image) -> set[str]:
    """The names by which a runtime pulls from the same repository."""
    written = (image.registry or "").lower()
    host = _HTTPS_PORT.sub("", written)
    names = {f"{each}/{image.repository}" for each in (written, host, f"{host}:443")}
    if host in HUB_HOSTS:
        repository = Image(None, image.repository, None, None).normalized().repository
        names |= {f"{hub}/{path}" for hub in HUB_HOSTS for path in (repository, repository.removeprefix("library/"))}
    return names


def _in_current_form(check: model.ImageCheck) -> model.ImageCheck:
    """The check with its older fields, `image`, `key` and `issuer`, turned into an image reference and an attestor."""
    check = structs.replace(check, image_references=[*check.image_references, *filter(None, [check.image])])
    if check.key:
        attestor = model.Attestor(keys=model.Keys(public_keys=check.key))
    elif check.issuer or check.subject:
        identity = {key: getattr(check, key) for key in ("issuer", "subject", "roots", "additional_extensions")}
        attestor = model.Attestor(keyless=model.Keyless(**identity))
    else:
        return check
    sets = [model.AttestorSet([attestor])]
    if not check.attestations:
        return structs.replace(check, attestors=check.attestors + sets)
    attestations = [structs.replace(each, attestors=each.attestors + sets) for each in check.attestations]
    return structs.replace(check, attestations=attestations)
