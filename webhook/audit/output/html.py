"""An audit as one page that needs no network. Its findings travel as data, and only ever become text nodes."""

from base64 import b64encode
from collections.abc import Iterator
from datetime import UTC, datetime
from hashlib import sha256
from importlib.resources import files

import jinja2
from markupsafe import Markup
from msgspec import json

from webhook.audit.model import SEVERITIES, STANDINGS, Audit, Fact
from webhook.base.text import printable


def render_html(audit: Audit) -> Iterator[str]:
    folder = files(__package__) / "page"
    template, style, script = ((folder / f"audit.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js"))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(text=lambda value: printable(str(value)), number="{:,}".format)
    return environment.from_string(template).generate(
        audit=audit,
        standings=audit.standings(),
        date=datetime.fromtimestamp(audit.time, UTC),
        style=Markup(style),
        script=Markup(script),
        style_hash=_hash(style),
        script_hash=_hash(script),
        # No `<` means no `</script>` and no `<!--`.
        data=Markup(json.encode(_data(audit)).decode().replace("<", "\\u003c")),
    )


def _hash(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"


def _data(audit: Audit) -> dict[str, object]:
    """Each text and each fact once, and elsewhere its position."""
    strings: dict[str, int] = {}
    facts: dict[Fact, int] = {}

    def positions(*texts: str) -> list[int]:
        return [strings.setdefault(text, len(strings)) for text in texts]

    workloads = []
    for workload in audit.workloads:
        resource = workload.resource
        sighted = positions(*(record.sighted for record in workload.records()[len(workload.facts) :]))
        own = [facts.setdefault(fact, len(facts)) for fact in workload.all_facts()]
        workloads.append([*positions(resource.namespace, resource.kind, resource.name), own, sighted])
    rows = [
        positions(
            *(fact.rule.policy.name, fact.rule.name, fact.rule.policy.severity, fact.standing, fact.result),
            *(fact.action, fact.message, fact.field, fact.found, fact.fix, fact.rule.policy.description),
        )
        for fact in facts
    ]
    texts = [*map(printable, strings)]
    return {"strings": texts, "facts": rows, "workloads": workloads, "standings": STANDINGS, "severities": SEVERITIES}
