"""`admit query`: asks a query of each object, and prints the answers."""

from collections.abc import Sequence

import click
from msgspec import UNSET, structs, to_builtins

from webhook.base.data import Object
from webhook.base.errors import Problem
from webhook.base.text import printable
from webhook.check.query import Answer, ExpressionQuery
from webhook.engine.display import show
from webhook.manifests import Manifest, Scenario
from webhook.reports.json import to_json
from webhook.reports.model import CLEAN, DENIED, UNKNOWN
from webhook.reports.record import ObjectName


def print_answers(query: ExpressionQuery, manifests: Sequence[Manifest], scenario: Scenario, as_json: bool) -> int:
    """Prints each answer as it comes, then lint's warnings. Returns the exit status."""
    results: list[Object] = []
    answers: list[Answer] = []
    targets = []
    for manifest in manifests:
        unknown_fields: list[Problem] = []
        # The look-ups answer for the latest request, so each is evaluated before the next is made.
        request = scenario.request(manifest, unknown_fields)
        targets.append(request.target)
        for each in unknown_fields:
            click.echo(structs.replace(each, level="warning"), err=True)
        resource = ObjectName.of(request)
        for answer, problem in query.answers(request):
            answers.append(answer)
            if as_json:
                place = {"resource": resource, "file": manifest.file, "line": manifest.line}
                results.append(place | to_builtins(answer))
            else:
                _print(answer, problem, [str(resource)] if len(manifests) > 1 else [])
    if as_json:
        _write(to_json({"results": results}))
    elif not answers:
        click.echo("forEach has no items, so a rule would pass", err=True)
    for warning in query.lint(targets):
        click.echo(warning, err=True)
    if any(answer.error for answer in answers):
        return DENIED
    return UNKNOWN if any(answer.unknown for answer in answers) else CLEAN


def _print(answer: Answer, problem: Problem | None, heading: list[str]) -> None:
    """Standard output gets only JSON when there is one object and no loop, so that it can be piped on."""
    heading += [f"{name} = {show(item)}" for name, item in answer.bindings.items()]
    if heading:
        _write(f"# {printable(', '.join(heading))}\n")
    if answer.value is not UNSET:
        _write(to_json(answer.value))
    elif heading or not problem:
        _write("error\n" if problem else "unknown\n")
    if problem:
        click.echo(problem, err=True)
    elif answer.unknown:
        click.echo(f"note: {printable(answer.unknown)}", err=True)


def _write(text: str) -> None:
    click.echo(text.encode(errors="replace"), nl=False)
