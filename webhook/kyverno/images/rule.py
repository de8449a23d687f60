"""One `verifyImages` rule, lowered to a rule that verifies digests and a mutator that pins tags.

The rule relies on nothing that the mutator did, and reads no annotation: it verifies the digests that it is shown.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Final

from msgspec import structs

from webhook.base.changes import Change, applied
from webhook.base.data import children, dig
from webhook.documents.place import Place
from webhook.engine.lookups import CallFailed, Pending, Questions, UnknownError
from webhook.engine.mutation.protected import is_left_alone
from webhook.engine.mutator import Mutator, Outcome
from webhook.engine.overrides import strictest
from webhook.engine.request import Request
from webhook.engine.rule import ACTIONS, Action, Finding, Rule
from webhook.kyverno import model as common
from webhook.kyverno.errors import FAULTS
from webhook.kyverno.exceptions import unless_excepted
from webhook.kyverno.images import model
from webhook.kyverno.images.check import CompiledCheck
from webhook.kyverno.images.extract import FoundImage, ImageFinder
from webhook.kyverno.rules import PolicySettings, RuleHead
from webhook.kyverno.validate.actions import PolicyActions, RuleActions
from webhook.kyverno.validate.bodies import with_preconditions
from webhook.kyverno.validate.outcome import Remark, failure_findings
from webhook.kyverno.validate.second_look import with_second_look
from webhook.kyverno.variables.scope import RuleState

_IMAGE_STEPS: Final = 100
_ADD_A_DIGEST: Final = "add the image's digest, as `admit fix --pin-images` does"
_OR_MUTATE: Final = ", or turn on mutation.enabled (--mutate) so that mutateDigest does"
_NOTHING_PINNED: Final = Outcome("skip", "no image was pinned")


def lower_image_rule(
    source: model.ImageRule, policy: PolicySettings, place: Place, only: Sequence[str] = ()
) -> list[Rule]:
    """A generated rule is for the kinds in `only`, whatever its filters list. Raises `InputError` or `Unsupported`."""
    # The API server may write back the defaults of a `validate` that was not given.
    if source.validate != common.Validate():
        raise place.at("validate").error("a rule cannot both verify images and validate", "make two rules")
    compiled = _ImageRule(source, policy, place, only)
    return [compiled.rule, compiled.mutator()] if any(map(compiled.pins, compiled.checks)) else [compiled.rule]


def _actions(check: model.ImageCheck, policy: PolicySettings, place: Place) -> RuleActions:
    """As in Kyverno, the policy's first `failureAction` stands for an item that has none."""
    items = (item for rule in policy.spec.rules for _, item in children(rule.get("verifyImages")))
    first = next(filter(None, (dig(item, ("failureAction",)) for item in items)), None)
    # A pod's author can bring about an error, by naming an image that Admit cannot read. So none is ever ignored.
    spec = structs.replace(policy.spec, failure_policy="Fail", webhook_configuration=common.Webhook())
    if own := check.failure_action or first:
        spec = structs.replace(spec, validation_failure_action=str(own), validation_failure_action_overrides=[])
    return RuleActions(PolicyActions(spec, policy.host, place), common.Validate(), policy.host, place)


class _ImageRule:
    def __init__(self, source: model.ImageRule, policy: PolicySettings, place: Place, only: Sequence[str]) -> None:
        head = RuleHead(source, (), policy, place)
        names, needs = head.names, head.names.needs
        self._host, self._generated = policy.host, bool(only)
        self._finder = ImageFinder(source.image_extractors, names, place.at("imageExtractors"))
        self.checks = {
            CompiledCheck(each, names, place.at("verifyImages", index)): _actions(each, policy, place)
            for index, each in enumerate(source.verify_images)
        }
        gate = with_preconditions(head.preconditions, unless_excepted(head.exceptions, lambda state: None))
        #: Gives None if the rule is to run.
        self._gate = with_second_look(gate, needs, lambda remarks: not remarks or remarks[0].result != "skip")
        head.refuse_user_in_background()
        if only:
            needs.of_object.add(("object", "metadata", "ownerReferences"))
        reads = needs.object_reads(head.scope.kinds)
        scope = head.settled_scope(reads, only)
        foremost = min(self.checks.values(), key=lambda each: ACTIONS.index(each.usual))
        self.rule = Rule(
            policy=policy.info,
            name=source.name,
            action=foremost.usual,
            overrides=foremost.describe(),
            action_for=self._action_for,
            namespace_actions=lambda request: [each.on_failure(request) for each in self.checks.values()],
            scope=structs.replace(scope, operations=scope.operations & {"CREATE", "UPDATE"}),
            check=self._check,
            plain_message="an image could not be verified",
            reads=reads,
            sources=tuple(sorted(needs.sources, key=repr)),
            calls_api=needs.calls_api,
            asks_registries=True,
            confidential=needs.confidential,
            on_existing="deny",
            needs_live_request=head.why_not_audited(),
            admission=policy.spec.admission,
        )

    def mutator(self) -> Mutator:
        """It denies nothing. A tag that it leaves is for the rule to report, with the cause."""
        shared = ("policy", "scope", "reads", "sources", "calls_api", "confidential", "needs_live_request", "admission")
        fields = {key: getattr(self.rule, key) for key in shared}
        return Mutator(
            name=f"{self.rule.name}-pin", apply=self._pin, action="Audit", late=True, asks_registries=True, **fields
        )

    def pins(self, check: CompiledCheck) -> bool:
        return check.mutates_digest and self._host.runs_mutators

    def _action_for(self, request: Request) -> Action:
        return strictest(each.on_failure(request) for each in self.checks.values())

    def _matched(self, state: RuleState) -> list[tuple[CompiledCheck, FoundImage]]:
        images = self._finder.images(state)
        state.request.spend(_IMAGE_STEPS * len(images))
        return [(check, found) for check in self.checks for found in images if check.is_for(found)]

    def _check(self, request: Request) -> Sequence[Finding] | None:
        state = RuleState(request, self.rule.name, self._host, compared=False)
        try:
            if not (matched := self._matched(state)):
                return ()
            stopped = self._gate(state)
        except FAULTS as error:
            stopped = self._gate(state) or [Remark("error", f"failed to extract images: {error}")]
        if stopped:
            first = stopped[0]
            action = self.rule.action if first.result == "skip" else self._action_for(request)
            return [Finding(self.rule, first.result, action, first.message, exceptions=first.exceptions)]
        due = [(check, found) for check, found in matched if not self._passes_over(check, found, request)]
        if not due:
            return [Finding(self.rule, "skip", self.rule.action, "each image is skipped, or is as it was")]
        remarks = list(self._remarks(due, state))
        return [
            finding
            for check, actions in self.checks.items()
            for finding in failure_findings(self.rule, request, [each for by, each in remarks if by is check], actions)
        ] or None

    def _passes_over(self, check: CompiledCheck, found: FoundImage, request: Request) -> bool:
        if found.unchanged or check.skips(found):
            return True
        # A Deployment's ReplicaSet cannot be pinned. Its Pods are, and the rule that this one comes from verifies them.
        creates = self._generated and request.target.operation == "CREATE"
        return creates and not found.image.digest and self.pins(check) and is_left_alone(request)

    def _remarks(
        self, due: Sequence[tuple[CompiledCheck, FoundImage]], state: RuleState
    ) -> Iterator[tuple[CompiledCheck, Remark]]:
        """Ends with one `Pending` if any image waits for an answer, so that all are fetched together."""
        questions: Questions = {}
        for check, found in due:
            try:
                remark = self._fault_in(check, found, state)
            except Pending as pending:
                pending.add_to(questions)
                continue
            except UnknownError as unknown:
                remark = Remark("unknown", str(unknown), fix=unknown.hint)
            except FAULTS as error:
                remark = Remark("error", f"failed to verify image {found.reference}: {error}")
            if remark:
                yield check, structs.replace(remark, path=found.path, value=dig(state.request.subject, found.path))
        if questions:
            raise Pending(questions)

    def _fault_in(self, check: CompiledCheck, found: FoundImage, state: RuleState) -> Remark | None:
        if found.image.digest:
            return check.fault_in(found, state)
        if self.pins(check) and found.pinnable:
            check.digest_of(found, state)  # Raises what kept the mutator from pinning it.
        if not check.needs_digest:
            return check.fault_in(found, state)
        fix = _ADD_A_DIGEST + (_OR_MUTATE if check.mutates_digest and not self.pins(check) else "")
        return Remark("fail", f"missing digest for {found.reference}", fix=fix)

    def _pin(self, request: Request, policy_input: Request) -> Outcome:
        state = RuleState(request, self.rule.name, self._host, compared=False)
        try:
            tags = [
                (check, found)
                for check, found in self._matched(state)
                if check.mutates_digest and found.pinnable
                if not (found.image.digest or found.unchanged or check.skips(found))
            ]
        except FAULTS:
            return _NOTHING_PINNED
        if not tags or self._gate(state):
            return _NOTHING_PINNED
        pinned = {}
        questions: Questions = {}
        for check, found in tags:
            try:
                with suppress(CallFailed):
                    pinned[found.path] = f"{found.reference}@{check.digest_of(found, state)}"
            except Pending as pending:
                pending.add_to(questions)
        if questions:
            raise Pending(questions)
        changes = [Change("set", path, text) for path, text in pinned.items()]
        return Outcome("pass", object=applied(request.subject, changes)) if changes else _NOTHING_PINNED
