"""An audit as CSV in which no cell can become a spreadsheet formula."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Final

from webhook.audit.model import Audit
from webhook.base.text import printable
from webhook.reports.record import Record

_COLUMNS: Final[dict[str, Callable[[Record], str]]] = {
    **{name: attrgetter(f"resource.{name}") for name in ("namespace", "kind", "name")},
    **{name: attrgetter(f"finding.{name}") for name in ("policy", "rule", "result", "action", "severity", "message")},
    **{name: attrgetter(f"finding.{name}") for name in ("container", "field", "found", "fix", "exception")},
    "seen_on": attrgetter("seen_on_all"),
    "api_version": attrgetter("resource.api_version"),
    "file": attrgetter("file"),
    "line": lambda record: str(record.line or ""),
    "link": attrgetter("finding.link"),
}
# A spreadsheet that expects semicolons starts a new cell at each one, whatever the quotes say.
_FORMULA: Final = re.compile(r'(?:^|(?<=;))(?=[\s"]*+[=+\-@\uff1d\uff0b\uff0d\uff20])')


def render_csv(audit: Audit) -> Iterator[str]:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    for row in _rows(audit):
        writer.writerow([_FORMULA.sub("'", printable(cell)) for cell in row])
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()


def _rows(audit: Audit) -> Iterator[list[str]]:
    yield list(_COLUMNS)
    # A sheet travels without the exit status, so what is missing from it has to be in it.
    for missing in (*map(str, audit.gaps), *(f"{each.file}: {each.message}" for each in audit.problems)):
        yield [{"result": "not audited", "message": missing}.get(column, "") for column in _COLUMNS]
    for workload in audit.workloads:
        yield from ([cell(record) for cell in _COLUMNS.values()] for record in workload.records())
