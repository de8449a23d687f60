"""An audit for the terminal: findings first, so that the tables and the totals stay on the screen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Final

from webhook.audit.model import Audit, Impact, VerdictChange
from webhook.base.text import count, printable, shorten
from webhook.reports.record import VERDICTS, Verdict
from webhook.reports.terminal import Paint, TableRow, painter, table, wants_colour
from webhook.reports.text import object_lines

# How many are listed without `verbose`.
_WORKLOADS: Final = 10
_ROWS: Final = 15
_STYLES: Final = {"denied": "bold red", "undecided": "bold magenta", "warned": "bold yellow", "excepted": "bold cyan"}


class _Sections:
    """Each method gives the lines of one section of the report."""

    def __init__(self, audit: Audit, paint: Paint, verbose: bool) -> None:
        self.audit, self.paint, self.verbose = audit, paint, verbose

    def findings(self) -> Iterator[str]:
        shown = self.audit.workloads
        if not self.verbose:
            shown = [workload for workload in shown if workload.verdict != "excepted"]
        hidden = 0 if self.verbose else max(0, len(shown) - _WORKLOADS)
        if hidden:
            shown = sorted(shown, key=lambda workload: VERDICTS.index(workload.verdict))[:_WORKLOADS]
        for workload in shown:
            yield from object_lines(workload.report(), self.paint)
        if hidden:
            yield f"... and {count(hidden, 'more workload')} with findings: -v or -o html lists them all.\n"

    def tables(self) -> Iterator[str]:
        audit = self.audit
        policies = {rule.policy.name: rule.policy for rule in audit.rules}
        by_policy = audit.breakdown(lambda _, finding: finding.policy)
        columns = [each for each in VERDICTS if each == "denied" or any(row[each] for row in by_policy.values())]

        def cells(row: Counter[Verdict]) -> list[str | int]:
            return [row[each] for each in columns]

        # A policy that found nothing to check is listed too, or it would look as if it had passed.
        rest = sorted(name for name in policies if name not in by_policy)
        listed = rest if self.verbose or len(rest) <= _ROWS else audit.idle_policies()
        rows: list[TableRow] = [
            [name, policies[name].severity, audit.checked_by_policy[name], *cells(by_policy.get(name, Counter()))]
            for name in (*by_policy, *listed)
        ]
        yield from self.table(["policy", "severity", "checked", *columns], rows, len(rows))
        by_namespace = audit.breakdown(lambda workload, _: workload.resource.namespace or "(cluster)")
        yield from self.table(["namespace", *columns], [[name, *cells(row)] for name, row in by_namespace.items()])

    def changes(self, impact: Impact) -> Iterator[str]:
        def rows(changes: list[VerdictChange]) -> list[TableRow]:
            return [[str(each.resource), ", ".join(each.at), ", ".join(each.policies)] for each in changes]

        for title, changes in (("newly refused", impact.newly_refused), ("newly undecided", impact.newly_undecided)):
            yield from self.table([title, "at its next", "by"], rows(changes), len(changes))
        yield from self.table(["freed", "was refused at", "by"], rows(impact.freed), len(impact.freed))

    def exceptions(self) -> Iterator[str]:
        rows: list[TableRow] = [
            [each.name, each.state, each.expires[:10], each.findings, shorten(each.reason, 60)]
            for each in self.audit.exceptions
            if self.verbose or each.state != "active"
        ]
        return self.table(["exception", "state", "expires", "findings", "reason"], rows)

    def table(self, header: list[str], rows: Sequence[TableRow], limit: int = _ROWS) -> Iterator[str]:
        if not rows:
            return
        shown = rows if self.verbose else rows[:limit]
        yield from table(header, shown, self.paint, _STYLES)
        if len(rows) > len(shown):
            yield f"... and {len(rows) - len(shown):,} more"
        yield ""

    def totals(self) -> Iterator[str]:
        audit = self.audit
        if audit.left_out:
            yield from (printable(audit.left_out_note()), "")
        if audit.gaps:
            yield self.paint("NOT AUDITED", _STYLES["undecided"])
            yield from (printable(str(gap)) for gap in audit.gaps)
            yield ""
        partial = bool(audit.gaps or audit.problems)
        if impact := audit.impact:
            parts = [
                (_STYLES["denied"], len(impact.newly_refused), "newly refused"),
                (_STYLES["undecided"], len(impact.newly_undecided), "newly undecided"),
                ("bold green", len(impact.freed), "freed"),
                ("bold", impact.still_refused, "refused before and after"),
            ]
        else:
            verdicts = audit.verdicts()
            parts = [(_STYLES[each], verdicts[each], each) for each in VERDICTS]
            parts.append(
                ("bold" if partial else "bold green", audit.checked - len(audit.workloads), "with no findings")
            )
        text = ", ".join(self.paint(f"{number:,} {words}", style) for style, number, words in parts if number)
        if impact and audit.checked and not (audit.workloads or impact.freed):
            text = ", ".join(filter(None, ("no change", text)))
        text = text or "nothing was checked"
        yield f"{count(audit.checked, 'workload')} ({count(audit.objects, 'object')}): {text}."
        if partial:
            yield self.paint(
                "This result is partial: it says nothing about what was not audited.", _STYLES["undecided"]
            )


def render_audit_text(audit: Audit, verbose: bool) -> Iterator[str]:
    if audit.problems and not (audit.objects or audit.gaps):
        return  # Tables of zeros would only bury the error.
    page = _Sections(audit, painter(wants_colour()), verbose)
    sections = [page.changes(audit.impact)] if audit.impact else [page.tables(), page.exceptions()]
    for section in (page.findings(), *sections, page.totals()):
        yield from (line + "\n" for line in section)
