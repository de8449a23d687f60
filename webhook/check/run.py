"""A dry run of policies on inputs. On large inputs each core parses and checks a share of the pieces."""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct

from webhook.base.errors import InputError, Problem
from webhook.check.workers import parallel_map
from webhook.engine.finding import REDACTED
from webhook.engine.policy_set import PolicySet
from webhook.manifests.inputs import Inputs, Piece, Strays
from webhook.manifests.manifest import Manifest
from webhook.manifests.simulate.requests import Scenario
from webhook.manifests.simulate.versions import decide_in_versions
from webhook.reports.model import ObjectName, ObjectReport, PlainFinding, Record, Report
from webhook.reports.terminal import Progress

#: A share is about 50 ms of work: long enough to be worth sending, and short enough to keep the cores even.
_SHARE_CHARACTERS: Final = 200_000
#: Parsing a piece again for its line numbers costs this many times as much as noting them the first time. They are
#: noted as long as at least one piece in this many has findings.
_REPARSE_COST: Final = 12


class _Share(Struct):
    """What one worker found in its share of the pieces."""

    report: Report
    strays: Strays


class Checker(Struct):
    """Decides every object of the input. `explain` and `allow_unknown` are the options of those names."""

    policies: PolicySet
    scenario: Scenario
    explain: bool = False
    allow_unknown: bool = False

    def run(self, inputs: Inputs) -> Report:
        shares = _divide(inputs.pieces)
        report, strays = Report(problems=list(inputs.problems)), Strays()
        with Progress() as progress:
            for done, share in enumerate(parallel_map(self._check_share, shares, _Share), 1):
                report.objects += share.report.objects
                report.problems += share.report.problems
                report.flaws += share.report.flaws
                strays.update(share.strays)
                progress.show(f"Checking: {done / len(shares):.0%}")
        report.problems += strays.mistakes(inputs.optional)
        report.passed_over = sorted(strays.passed_over(inputs.optional))
        return report

    def _check_share(self, pieces: Sequence[Piece]) -> _Share:
        report, strays = Report(), Strays()
        failures = 1
        for done, piece in enumerate(pieces):
            for found in strays.sift(piece.read(positions=failures * _REPARSE_COST > done), piece.chunk.file):
                if isinstance(found, InputError):
                    report.problems += found.problems
                    continue
                try:
                    checked = self._check(found, report.flaws)
                except InputError as error:
                    report.problems += error.problems
                    continue
                report.objects.append(checked)
                failures += bool(checked.records)
        return _Share(report, strays)

    def _check(self, manifest: Manifest, flaws: list[Problem]) -> ObjectReport:
        """Decides one object, and adds to `flaws` whatever the API server would refuse in it."""
        earlier = len(flaws)
        request = self.scenario.request(manifest, None if self.allow_unknown else flaws)
        decision, converted = decide_in_versions(self.policies, request)
        resource, file = ObjectName.of(request), manifest.file
        records = []
        for finding in decision.findings:
            record = Record(PlainFinding.of(finding), resource, file, manifest.line_of(finding.path))
            if self.explain and finding.result in ("fail", "error") and finding.rule.explain:
                secret = resource.kind == "Secret" or finding.rule.confidential
                parts = finding.rule.explain(converted.get(finding.rule, request), finding)
                record.explanation = tuple((text, REDACTED if secret else value) for text, value in parts)
            records.append(record)
        if len(flaws) > earlier:
            # Nothing counts as passed: a misspelt field may be the very one that a rule was looking for.
            return ObjectReport(resource, records, [], file, manifest.line, invalid=True)
        passed = [(rule.policy.name, rule.name) for rule in decision.plan.rules if rule not in decision.by_rule]
        return ObjectReport(resource, records, passed, file, manifest.line)


def _divide(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """Consecutive pieces, in shares of about `_SHARE_CHARACTERS`."""
    shares: list[list[Piece]] = []
    room = 0
    for piece in pieces:
        if room <= 0:
            shares.append([])
            room = _SHARE_CHARACTERS
        shares[-1].append(piece)
        room -= len(piece.chunk.text)
    return shares
