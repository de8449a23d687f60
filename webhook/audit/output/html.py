"""An audit as one page that needs no network. Its findings travel as data, and only ever become text nodes."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from hashlib import sha256
from importlib.resources import files
from typing import Final

import jinja2
from markupsafe import Markup
from msgspec import json

from webhook.audit.model import Audit
from webhook.audit.output.page_data import page_data
from webhook.base.text import count, printable

#: The files of the script, in the order in which they run. They share one scope.
_SCRIPTS: Final = (
    *("dom", "data", "address", "selection", "charts"),
    *("workloads", "fixes", "exceptions", "changes"),
    *("results", "controls"),
)


def render_html(audit: Audit) -> Iterator[str]:
    folder = files(__package__) / "page"
    template, style = ((folder / f"audit.{suffix}").read_text("utf-8") for suffix in ("html", "css"))
    sources = "\n".join((folder / "script" / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    script = f'"use strict";\n(() => {{\n{sources}}})();\n'
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(text=lambda value: printable(str(value)), number="{:,}".format, counted=count)
    return environment.from_string(template).generate(
        audit=audit,
        verdicts=audit.verdicts(),
        states=Counter(use.state for use in audit.exceptions),
        date=datetime.fromtimestamp(audit.time, UTC),
        style=Markup(style),
        script=Markup(script),
        style_hash=_hash(style),
        script_hash=_hash(script),
        # No `<` means no `</script>` and no `<!--`.
        data=Markup(json.encode(page_data(audit)).decode().replace("<", "\\u003c")),
    )


def _hash(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
