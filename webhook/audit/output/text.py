"""An audit for the terminal: findings first, so that the tables and the totals stay on the screen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Final

import click

from webhook.audit.model import STANDINGS, Audit, Change, Impact, Standing
from webhook.base.text import count, printable, shorten
from webhook.reports.text import render_text

_WORKLOADS: Final = 10
_ROWS: Final = 15
_COLOURS: Final = {"denied": "red", "undecided": "magenta", "warned": "yellow", "excepted": "cyan", "clean": "green"}


class _Page:
    def __init__(self, audit: Audit, colour: bool, verbose: bool) -> None:
        self.audit, self.colour, self.verbose = audit, colour, verbose

    def paint(self, text: str, style: str = "") -> str:
        return click.style(printable(text), _COLOURS.get(style), bold=True) if self.colour else printable(text)

    def findings(self) -> Iterator[str]:
        shown = self.audit.workloads
        if not self.verbose:
            shown = [workload for workload in shown if workload.standing != "excepted"]
        hidden = 0 if self.verbose else max(0, len(shown) - _WORKLOADS)
        if hidden:
            shown = sorted(shown, key=lambda workload: STANDINGS.index(workload.standing))[:_WORKLOADS]
        for start in range(0, len(shown), 500):
            text = render_text(self.audit.as_report(shown[start : start + 500]), colour=self.colour)
            yield text.rpartition("\n\n")[0] + "\n"  # Without the totals of `admit check`.
        if hidden:
            yield f"... and {count(hidden, 'more workload')} with findings: -v or -o html lists them all.\n"

    def tables(self) -> Iterator[str]:
        audit = self.audit
        policies = {rule.policy.name: rule.policy for rule in audit.rules}
        by_policy = audit.breakdown(lambda _, fact: fact.rule.policy.name)
        columns = [each for each in STANDINGS if each == "denied" or any(row[each] for row in by_policy.values())]

        def cells(row: Counter[Standing]) -> list[str | int]:
            return [row[each] for each in columns]

        # A policy that found nothing to check is listed too, or it would look as if it had passed.
        rest = sorted(name for name in policies if name not in by_policy)
        listed = rest if self.verbose or len(rest) <= _ROWS else audit.idle_policies()
        rows: list[list[str | int]] = [
            [name, policies[name].severity, audit.checked_by_policy[name], *cells(by_policy.get(name, Counter()))]
            for name in (*by_policy, *listed)
        ]
        yield from self.table(["policy", "severity", "checked", *columns], rows, len(rows))
        by_namespace = audit.breakdown(lambda workload, _: workload.resource.namespace or "(cluster)")
        yield from self.table(["namespace", *columns], [[name, *cells(row)] for name, row in by_namespace.items()])

    def changes(self, impact: Impact) -> Iterator[str]:
        def rows(changes: list[Change]) -> list[list[str | int]]:
            return [[str(each.resource), ", ".join(each.at), ", ".join(each.policies)] for each in changes]

        for title, changes in (("newly refused", impact.newly_refused), ("newly undecided", impact.newly_undecided)):
            yield from self.table([title, "at its next", "by"], rows(changes), len(changes))
        yield from self.table(["freed", "was refused at", "by"], rows(impact.freed), len(impact.freed))

    def exceptions(self) -> Iterator[str]:
        rows: list[list[str | int]] = [
            [each.name, each.state, each.expires[:10], each.findings, shorten(each.reason, 60)]
            for each in self.audit.exceptions
            if self.verbose or each.state != "active"
        ]
        return self.table(["exception", "state", "expires", "findings", "reason"], rows)

    def table(self, header: list[str], rows: Sequence[list[str | int]], limit: int = _ROWS) -> Iterator[str]:
        if not rows:
            return
        shown = rows if self.verbose else rows[:limit]
        texts = [[f"{cell:,}" if type(cell) is int else printable(str(cell)) for cell in row] for row in shown]
        widths = [min(72, max(map(len, column))) for column in zip(header, *texts, strict=True)]
        aligns = [str.rjust if type(cell) is int else str.ljust for cell in rows[0]]

        def line(cells: list[str]) -> list[str]:
            return [align(cell, width) for align, cell, width in zip(aligns, cells, widths, strict=True)]

        yield self.paint("  ".join(line([title.upper() for title in header])).rstrip())
        for row, text in zip(shown, texts, strict=True):
            parts = zip(header, row, line(text), strict=True)
            yield "  ".join(self.paint(t, h) if h in _COLOURS and cell else t for h, cell, t in parts).rstrip()
        if len(rows) > len(shown):
            yield f"... and {len(rows) - len(shown):,} more"
        yield ""

    def totals(self) -> Iterator[str]:
        audit = self.audit
        if audit.left_out:
            yield from (printable(audit.left_out_note()), "")
        if audit.gaps:
            yield self.paint("NOT AUDITED", "undecided")
            yield from (printable(str(gap)) for gap in audit.gaps)
            yield ""
        partial = bool(audit.gaps or audit.problems)
        if impact := audit.impact:
            parts = [
                ("denied", len(impact.newly_refused), "newly refused"),
                ("undecided", len(impact.newly_undecided), "newly undecided"),
                ("clean", len(impact.freed), "freed"),
                ("", impact.still_refused, "refused before and after"),
            ]
        else:
            standings = audit.standings()
            parts = [(each, standings[each], each) for each in STANDINGS]
            parts.append(("" if partial else "clean", audit.checked - len(audit.workloads), "with no findings"))
        text = ", ".join(self.paint(f"{number:,} {words}", style) for style, number, words in parts if number)
        if impact and audit.checked and not (audit.workloads or impact.freed):
            text = ", ".join(filter(None, ("no change", text)))
        text = text or "nothing was checked"
        yield f"{count(audit.checked, 'workload')} ({count(audit.objects, 'object')}): {text}."
        if partial:
            yield self.paint("This result is partial: it says nothing about what was not audited.", "undecided")


def render_audit_text(audit: Audit, *, colour: bool = False, verbose: bool = False) -> Iterator[str]:
    if audit.problems and not (audit.objects or audit.gaps):
        return  # Tables of zeros would only bury the error.
    page = _Page(audit, colour, verbose)
    sections = [page.changes(audit.impact)] if audit.impact else [page.tables(), page.exceptions()]
    for section in (page.findings(), *sections, page.totals()):
        yield from (line + "\n" for line in section)
