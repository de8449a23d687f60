"""An audit as CSV in which no cell can become a spreadsheet formula."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Final

from webhook.audit.model import Audit
from webhook.base.text import printable

_COLUMNS: Final = (
    *("namespace", "kind", "name", "policy", "rule", "result", "action", "severity", "message", "container", "field"),
    *("found", "fix", "exception", "seen_on", "api_version", "file", "line"),
)
# A spreadsheet that expects semicolons starts a new cell at each one, whatever the quotes say.
_FORMULA: Final = re.compile(r'(?:^|(?<=;))(?=[\s"]*+[=+\-@\uff1d\uff0b\uff0d\uff20])')


def render_csv(audit: Audit) -> Iterator[str]:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(_COLUMNS)
    for row in _rows(audit):
        writer.writerow([_FORMULA.sub("'", printable(cell)) for cell in row])
        if buffer.tell() > 2**16:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def _rows(audit: Audit) -> Iterator[tuple[str, ...]]:
    # A sheet travels without the exit status, so what is missing from it has to be in it.
    for missing in (*map(str, audit.gaps), *(f"{each.file}: {each.message}" for each in audit.problems)):
        yield tuple({"result": "not audited", "message": missing}.get(column, "") for column in _COLUMNS)
    for record in audit.records():
        resource = record.resource
        yield (
            *(resource.namespace, resource.kind, resource.name, record.policy, record.rule, record.result),
            *(record.action, record.severity, record.message, record.container, record.field, record.found),
            *(record.fix, record.exception, record.sighted, resource.api_version, record.file, str(record.line or "")),
        )
