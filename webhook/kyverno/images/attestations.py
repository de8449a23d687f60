"""The attestations that a rule asks of an image, and its conditions on what they say."""

from contextlib import suppress
from typing import Final

from msgspec import json, structs

from webhook.base.data import JSON, Object, dig
from webhook.documents.place import Place
from webhook.expr.errors import EvaluationError
from webhook.kube.signers import Verification
from webhook.kyverno.errors import FAULTS, Unsupported
from webhook.kyverno.images import model
from webhook.kyverno.images.attestors import CompiledSet, Vote
from webhook.kyverno.validate.bodies import compile_message
from webhook.kyverno.validate.conditions import ConditionBlock
from webhook.kyverno.variables.scalars import merged, to_text
from webhook.kyverno.variables.scope import NameScope, RuleState
from webhook.kyverno.variables.templates import ValueTemplate

#: What `cosign attest` makes by default. Its `Data` is the text of the user's file.
_CUSTOM: Final = "https://cosign.sigstore.dev/attestation/v1"
_STATEMENT_STEPS: Final = 100


def seeing(state: RuleState, names: Object) -> RuleState:
    """A state with more variables. They never replace the rule's own, and its context entries do not see them."""
    state.request.spend(_STATEMENT_STEPS)
    variables = merged(names, state.root())
    return structs.replace(state, depth=state.depth + 1, parent=state, variables=variables, loaded={})


class CompiledAttestation:
    def __init__(
        self, written: model.Attestation, check: model.ImageCheck, label: str, scope: NameScope, place: Place
    ) -> None:
        if not (written.type or written.predicate_type):
            raise place.error("an attestation needs a type")
        if not written.attestors:
            raise Unsupported(place, "an attestation without attestors of its own")
        self.name, self._type = written.name, ValueTemplate(written.type or written.predicate_type, scope, place)
        self.sets = [
            CompiledSet(each, check, f"{label}.attestors[{index}]", scope, place.at("attestors", index))
            for index, each in enumerate(written.attestors)
        ]
        # Any field of the predicate is a variable.
        scope = structs.replace(scope, declared=None)
        self._blocks = [
            ConditionBlock(block, scope, place.at("conditions", index), excuses=True)
            for index, block in enumerate(written.conditions)
        ]
        self._notes = {
            condition: compile_message(condition.message, scope, condition.place.at("message"))
            for block in self._blocks
            for condition in (*(block.any or ()), *block.all)
        }

    def predicate_type(self, state: RuleState) -> str:
        return to_text(self._type.evaluate(state))

    def vote(self, label: str, verification: Verification, state: RuleState, passed: list[JSON]) -> Vote:
        """One signer vouches if it made a statement of the type, and all of those pass. They are added to `passed`."""
        wanted = self.predicate_type(state)
        found = [each for each in verification.attestations if each.predicate_type == wanted]
        if not found:
            other = "only other types" if verification.attestations else verification.found or "only a signature"
            return Vote(reasons=(f".{label}: no attestation of the type {wanted} by this signer: found {other}",))
        predicates = [_readable(wanted, each.predicate) for each in found]
        try:
            unmet = next(filter(None, (self._unmet(each, state) for each in predicates)), None)
        except FAULTS as error:
            return Vote(reasons=(f".{label}: failed to check attestations: {error}",), undecided=True)
        if unmet:
            return Vote(reasons=(f".{label}: attestation checks failed for predicate {wanted}: {unmet}",))
        passed += [each for each in predicates if each not in passed] if self.name else []
        return Vote(frozenset(each.signed_by for each in found))

    def _unmet(self, predicate: JSON, state: RuleState) -> str:
        """What to say of the first block of conditions that a predicate does not meet. Empty if it meets all."""
        if not self._blocks:
            return ""
        if type(predicate) is not dict:
            raise EvaluationError("the predicate is not a map")
        state = seeing(state, {**predicate, self.name: predicate} if self.name else predicate)
        for index, block in enumerate(self._blocks):
            if block.held(state) is None:
                false = next(([each] for each in block.all if not each.holds(state)), block.any or [])
                notes = (self._notes[condition](state) for condition in false)
                return "; ".join(filter(None, notes)) or f"conditions[{index}] does not hold"
        return ""


def _readable(predicate_type: str, predicate: JSON) -> JSON:
    if predicate_type == _CUSTOM and type(text := dig(predicate, ("Data",))) is str:
        with suppress(ValueError, RecursionError):
            return {**predicate, "Data": json.decode(text, type=dict)}
    return predicate
