"""A dry run of policies on inputs. On large inputs each core parses and checks a share of the pieces."""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import Final

from msgspec import Struct, field, msgpack

from webhook.base.errors import InputError, Problem
from webhook.engine.finding import REDACTED
from webhook.engine.policy_set import PolicySet
from webhook.manifests.inputs import Inputs, Piece
from webhook.manifests.manifest import Manifest, NotAnObjectError
from webhook.manifests.simulate.requests import Scenario
from webhook.manifests.simulate.versions import decide_in_versions
from webhook.reports.model import ObjectName, ObjectReport, PlainFinding, Record, Report
from webhook.reports.terminal import Progress

#: A share is about 50 ms of work: long enough to be worth sending, and short enough to keep the cores even.
_SHARE_CHARACTERS: Final = 200_000
_SHARES_PER_PROCESS: Final = 2
#: Finding positions afterwards costs this many times as much as keeping them, so they are kept while enough fail.
_REPARSE_COST: Final = 12


class _Share(Struct):
    report: Report = field(default_factory=Report)
    #: Documents that are no objects. Whether that is an error depends on the rest of their file.
    strays: list[Problem] = field(default_factory=list)
    with_objects: set[str] = field(default_factory=set)


class Checker(Struct):
    policies: PolicySet
    scenario: Scenario
    explain: bool = False
    allow_unknown: bool = False

    def run(self, inputs: Inputs) -> Report:
        shares = _divide(inputs.pieces)
        processes = min(_cores(), len(shares) // _SHARES_PER_PROCESS)
        results = _in_processes(self, shares, processes) if processes > 1 else map(self.share, shares)
        report, strays, with_objects = Report(problems=list(inputs.problems)), [], set()
        with Progress() as progress:
            for done, share in enumerate(results, 1):
                report.objects += share.report.objects
                report.problems += share.report.problems
                report.flaws += share.report.flaws
                strays += share.strays
                with_objects |= share.with_objects
                progress.show(f"Checking: {done / len(shares):.0%}")
        unexpected, report.passed_over = inputs.sort_out(strays, with_objects)
        report.problems += unexpected
        return report

    def share(self, pieces: Sequence[Piece]) -> _Share:
        share = _Share()
        failures = 1
        for done, piece in enumerate(pieces):
            for found in piece.read(positions=failures * _REPARSE_COST > done):
                if isinstance(found, NotAnObjectError):
                    share.strays += found.problems
                    continue
                share.with_objects.add(piece.chunk.file)
                if isinstance(found, InputError):
                    share.report.problems += found.problems
                    continue
                try:
                    checked = self._check(found, share.report.flaws)
                except InputError as error:
                    share.report.problems += error.problems
                    continue
                share.report.objects.append(checked)
                failures += bool(checked.records)
        return share

    def _check(self, manifest: Manifest, flaws: list[Problem]) -> ObjectReport:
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


Judge = Checker


def _divide(pieces: Sequence[Piece]) -> list[list[Piece]]:
    shares: list[list[Piece]] = []
    room = 0
    for piece in pieces:
        if room <= 0:
            shares.append([])
            room = _SHARE_CHARACTERS
        shares[-1].append(piece)
        room -= len(piece.chunk.text)
    return shares


def _cores() -> int:
    """Compiled policies reach another process only by forking."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return (os.cpu_count() or 1) if hasattr(os, "fork") else 1


_work: tuple[Checker, list[list[Piece]]]


def _start_worker(checker: Checker, shares: list[list[Piece]]) -> None:
    import signal
    import threading

    global _work
    _work = checker, shares
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """The workers of a pool whose owner was killed would wait for ever, holding its output open."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _check_share(number: int) -> bytes:
    checker, shares = _work
    return msgpack.encode(checker.share(shares[number]))


def _in_processes(checker: Checker, shares: list[list[Piece]], processes: int) -> Iterator[_Share]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    try:
        pool = ProcessPoolExecutor(processes, get_context("fork"), _start_worker, (checker, shares))
    except (OSError, NotImplementedError):
        # Some sandboxes have no semaphores.
        yield from map(checker.share, shares)
        return
    try:
        yield from map(msgpack.Decoder(_Share).decode, pool.map(_check_share, range(len(shares))))
    except BrokenProcessPool:
        raise InputError(Problem("a worker process was killed", "check fewer files at once")) from None
    finally:
        pool.shutdown(cancel_futures=True)
