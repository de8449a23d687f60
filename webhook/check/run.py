"""A dry run of policies on inputs. On large inputs each core parses and checks a share of the pieces."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Final, TypeAlias, cast

from msgspec import Struct, structs

from webhook.base.data import Path
from webhook.base.errors import InputError, Problem
from webhook.check.coverage import pod_findings, templates_of, uncovered
from webhook.check.workers import divide, share_out
from webhook.engine.decide import Decision
from webhook.engine.display import REDACTED
from webhook.engine.lookups import Pending, Questions
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.rule import Rule
from webhook.manifests.gathered import Inputs, Strays
from webhook.manifests.manifest import GoTemplateError, Manifest
from webhook.manifests.pieces import EntryContext, Piece
from webhook.manifests.repository.model import NotRenderedError
from webhook.manifests.simulate.requests import Scenario
from webhook.manifests.simulate.validation import refusals
from webhook.manifests.simulate.versions import DryRequest, decide_in_versions
from webhook.reports.model import Changed, ObjectReport, Report
from webhook.reports.record import ObjectName, PlainFinding, Record, stable_field
from webhook.reports.terminal import Progress

if TYPE_CHECKING:  # A check with no mutation or registry saves the imports.
    from webhook.engine.mutation.result import Mutation
    from webhook.registry.lookups.background import BackgroundImages

#: A share is about 50 ms of work: long enough to be worth sending, and short enough to keep the cores even.
_SHARE_CHARACTERS: Final = 200_000
#: This much is parsed before any of it is decided. The processor's caches then hold the code of one step at a time.
_BATCH_CHARACTERS: Final = 30_000
#: Parsing a piece again for its line numbers costs this many times as much as noting them the first time. They are
#: noted as long as at least one piece in this many has findings.
_REPARSE_COST: Final = 12

#: An object's request, its decision and, by rule, the requests that were converted to another version.
Decided: TypeAlias = tuple[Request, Decision, dict[Rule, Request]]


class Judged(Struct):
    """An object, and all that a check has made of it."""

    piece: Piece
    manifest: Manifest
    decided: Decided
    checked: ObjectReport
    #: What its look-ups took for the object under review.
    subject: tuple[str, str, str, str]


class _Share(Struct):
    report: Report
    strays: Strays
    go_templates: list[Problem]
    looked_up: set[str]
    #: The advice of the report's objects, which may hold any type and so is pickled.
    advice: bytes = b""

    def pack_advice(self) -> None:
        import pickle  # A plain check saves this import.

        self.advice = pickle.dumps([each.advice for each in self.report.objects])
        for each in self.report.objects:
            each.advice = None

    def unpack_advice(self) -> None:
        import pickle

        for each, advice in zip(self.report.objects, pickle.loads(self.advice), strict=True):
            each.advice = advice


def _characters(piece: Piece) -> int:
    return len(piece.chunk.text)


class Checker(Struct):
    """Decides every object of the input. `explain` and `allow_unknown` are the options of those names."""

    policies: PolicySet
    #: How the objects of an entry point reach their cluster.
    scenario_for: Callable[[EntryContext], Scenario]
    explain: bool = False
    allow_unknown: bool = False
    #: Gives the stored form of an object, where the scenario does not know it.
    old_of: Callable[[Piece, Manifest], Manifest | None] | None = None
    #: Whether a large input may be shared among processes. A connection to a cluster cannot be.
    forks: bool = True
    #: Fills in the `advice` for a batch of objects, in the process that has parsed them.
    advise: "Callable[[Checker, Sequence[Judged]], None] | None" = None
    #: Is given the objects of each share in order, while later shares are still being checked.
    on_share: Callable[[Sequence[ObjectReport]], None] | None = None

    #: Whether objects are decided as mutation would leave them, and not as they are written.
    mutates: bool = False
    #: With `--registry`, what the scenarios ask about images.
    images: "BackgroundImages | None" = None

    def run(self, inputs: Inputs) -> Report:
        shares = divide(inputs.pieces, _characters, _SHARE_CHARACTERS)
        report, strays = Report(problems=list(inputs.problems), not_rendered=list(inputs.not_rendered)), Strays()
        forks = self.forks and not self.images
        with Progress() as progress:
            if self.images:
                progress.show("Asking registries")
                self.images.read_ahead(partial(self._rehearse, piece) for piece in inputs.pieces)
            for done, share in enumerate(share_out(partial(self._check_share, inputs), shares, _Share, forks), 1):
                if self.advise:
                    share.unpack_advice()
                if self.on_share:
                    self.on_share(share.report.objects)
                report.objects += share.report.objects
                report.problems += share.report.problems
                report.flaws += share.report.flaws
                report.not_rendered += share.report.not_rendered
                report.uncovered += share.report.uncovered
                for problem in share.go_templates:
                    (report.not_rendered if problem.file in inputs.optional else report.problems).append(problem)
                strays.update(share.strays)
                inputs.looked_up |= share.looked_up
                progress.show(f"Checking: {done / len(shares):.0%}")
        report.problems += strays.mistakes(inputs.optional)
        report.passed_over = sorted(strays.passed_over(inputs.optional))
        report.excluded, report.not_included = sorted(set(inputs.excluded)), sorted(set(inputs.not_included))
        # What is wrong in a base comes up in each of its overlays.
        for problems in (report.problems, report.flaws, report.not_rendered, report.uncovered):
            problems[:] = {(each.file, each.line, each.column, each.message): each for each in problems}.values()
        return report

    def _rehearse(self, piece: Piece) -> None:
        """Decides a piece's objects only so that they ask their questions. Its mistakes are reported later."""
        questions: Questions = {}
        for found in piece.read():
            try:
                if isinstance(found, Manifest):
                    self.decide(piece, found, None)
            except Pending as pending:
                questions |= pending.questions
            except InputError:
                continue
        if questions:
            raise Pending(questions)

    def _check_share(self, inputs: Inputs, pieces: Sequence[Piece]) -> _Share:
        report, strays = Report(), Strays()
        go_templates: list[Problem] = []
        failures, done = 1, 0
        for batch in divide(pieces, _characters, _BATCH_CHARACTERS):
            positions, done = failures * _REPARSE_COST > done, done + len(batch)
            read = [(piece, found) for piece in batch for found in strays.sift(piece.read(positions), piece.chunk.file)]
            judged = []
            for piece, found in read:
                if isinstance(found, GoTemplateError):
                    go_templates += found.problems
                    continue
                if isinstance(found, InputError):
                    problems = report.not_rendered if isinstance(found, NotRenderedError) else report.problems
                    problems += found.problems
                    continue
                earlier = len(report.flaws)
                try:
                    decided = self.judge(piece, found, report)
                    checked = self.report_on(piece, found, decided, invalid=len(report.flaws) > earlier)
                except InputError as error:
                    report.problems += error.problems
                    continue
                if self.advise:
                    subject = self.scenario_for(piece.entry).lookups.subject
                    judged.append(Judged(piece, found, decided, checked, subject))
                report.objects.append(checked)
                failures += bool(checked.records)
            if self.advise:
                self.advise(self, judged)
        share = _Share(report, strays, go_templates, inputs.looked_up)
        if self.advise:
            share.pack_advice()
        return share

    def judge(self, piece: Piece, manifest: Manifest, report: Report) -> Decided:
        """Decides an object and the pods of its templates, and adds its flaws and warnings to `report`."""
        decided = self.decide(piece, manifest, None if self.allow_unknown else report.flaws)
        request, decision, _ = decided
        report.flaws += refusals(manifest, request)
        if templates := templates_of(manifest, request.target):
            self._decide_pods(piece, manifest, decision, templates)
            report.uncovered += uncovered(manifest, templates, request.target, self.policies)
        return decided

    def decide(self, piece: Piece, manifest: Manifest, flaws: list[Problem] | None) -> Decided:
        """Adds to `flaws` what the API server would refuse in the object."""
        old = self.old_of(piece, manifest) if self.old_of else None
        request = self.scenario_for(piece.entry).request(manifest, flaws, old)
        return self._admit(self.policies, request)

    def _admit(self, policies: PolicySet, request: DryRequest) -> Decided:
        if self.mutates and policies.mutating.rules:
            from webhook.manifests.simulate.admission import decide_mutated  # Most checks do without.

            return decide_mutated(policies, request)
        return request, *decide_in_versions(policies, request)

    def _decide_pods(self, piece: Piece, manifest: Manifest, decision: Decision, templates: Sequence[Path]) -> None:
        """Adds to a decision what the rules that miss the object would say of the pods from its templates."""
        lookups = self.scenario_for(piece.entry).lookups
        for path in templates:
            for finding in pod_findings(manifest, path, lookups, lambda pod: self._admit(self.policies, pod)[1]):
                if finding.rule not in decision.plan.rules:
                    decision.by_rule[finding.rule] = [*decision.by_rule.get(finding.rule, ()), finding]

    def report_on(self, piece: Piece, manifest: Manifest, decided: Decided, invalid: bool) -> ObjectReport:
        request, decision, converted = decided
        entry, scenario = piece.entry.name, self.scenario_for(piece.entry)
        resource, file = ObjectName.of(request), manifest.file
        if manifest.form == "placeholders":
            *_, namespace, name = scenario.lookups.identity(manifest.named)
            resource = structs.replace(resource, namespace=namespace, name=name or resource.name)
        records = []
        mutation = None if type(decision) is Decision else cast("Mutation", decision)
        for finding in decision.findings:
            at = manifest.locate(mutation.path_as_sent(finding.path) if mutation else finding.path)
            record = Record(PlainFinding.of(finding), resource, at.file, at.line, entry=entry)
            record.values = (at.values.file, at.values.line) if at.values else None
            record.stable_field = stable_field(request.subject, finding.path)
            if self.explain and finding.result in ("fail", "error") and finding.rule.explain:
                secret = finding.rule.may_see_secrets(request.target)
                parts = finding.rule.explain(converted.get(finding.rule, request), finding)
                record.explanation = tuple((text, REDACTED if secret else value) for text, value in parts)
            records.append(record)
        changes = (
            [Changed(each.rule.policy.name, each.rule.name, each.describe()) for each in mutation.made]
            if mutation
            else []
        )
        # Tracing a built object to its line is costly, and is worth it only if there is something to edit.
        line = manifest.line if records or changes or not entry else 0
        if invalid:
            # Nothing counts as passed: a misspelt field may be the very one that a rule was looking for.
            return ObjectReport(resource, records, [], file, line, invalid=True, entry=entry)
        passed = [(rule.policy.name, rule.name) for rule in decision.plan.rules if rule not in decision.by_rule]
        return ObjectReport(resource, records, passed, file, line, entry=entry, changes=changes)
