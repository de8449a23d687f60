"""`admit query`: what an expression gives on a real object, before it goes into a rule."""

import os
import sys
from collections.abc import Sequence

import click
import msgspec

from webhook.base.data import Object
from webhook.base.errors import InputError, Problem
from webhook.base.text import printable, suggest
from webhook.check.query import Answer, Query
from webhook.cli.request_options import RequestOptions, request_options
from webhook.documents import SUFFIXES
from webhook.engine.finding import show
from webhook.lint.report import show_problem
from webhook.loading.load import load
from webhook.manifests import load_objects
from webhook.reports.json import to_json
from webhook.reports.model import Resource


@click.command()
@click.argument("expression")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("-p", "--policy", metavar="POLICY", help="Take the params, variables and data of this policy.")
@click.option("--rule", metavar="NAME", help="Take the forEach of this rule of the policy.")
@click.option(
    "--for-each", "loops", metavar="'NAME in EXPR'", multiple=True, help="Evaluate for each item. Repeat to nest."
)
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text", help="The format of the answers.")
@request_options
def command(
    expression: str,
    paths: tuple[str, ...],
    policy: str | None,
    rule: str | None,
    loops: tuple[str, ...],
    output: str,
    request: RequestOptions,
) -> None:
    """Evaluate an expression on each object in some files, with the names and functions of a rule.

    A PATH is anything that admit check takes. With none, standard input is read.

    \b
    Exit status:
      0  it has a value, even if that is false or null
      1  evaluating it gave an error
      2  unusable expression, input or usage
      3  the input hides something that it needs
    """
    if rule and not policy:
        raise click.UsageError("--rule needs --policy.")
    if expression.lower().endswith(SUFFIXES) and os.path.isfile(expression):
        raise click.UsageError(f"The expression comes first, and {expression!r} is a file.")
    if not paths and sys.stdin.isatty():
        raise click.UsageError("Name a file, or pipe objects to standard input.")
    query = _from_policy(expression, loops, policy, rule) if policy else Query(expression, loops)
    manifests = load_objects(paths or ["-"])
    scenario = request.scenario(lambda kind: (each.value for each in manifests if each.value["kind"] == kind))
    results: list[Object] = []
    answers: list[Answer] = []
    requests = []
    for manifest in manifests:
        flaws: list[Problem] = []
        # The lookups answers for the latest request, so each is evaluated before the next is made.
        made = scenario.request(manifest, flaws)
        requests.append(made)
        for flaw in flaws:
            click.echo(msgspec.structs.replace(flaw, level="warning"), err=True)
        resource = Resource.of(made)
        for answer, problem in query.answers(made):
            answers.append(answer)
            if output == "json":
                place = {"resource": resource, "file": manifest.file, "line": manifest.line}
                results.append(place | msgspec.to_builtins(answer))
            else:
                _print(answer, problem, [str(resource)] if len(manifests) > 1 else [])
    if output == "json":
        _write(to_json({"results": results}))
    elif not answers:
        click.echo("forEach has no items, so a rule would pass", err=True)
    for note in query.notes(requests):
        click.echo(show_problem(note, False), err=True)
    sys.exit(1 if any(each.error for each in answers) else 3 if any(each.unknown for each in answers) else 0)


def _from_policy(expression: str, loops: Sequence[str], name: str, rule_name: str | None) -> Query:
    policies = load([name]).native
    rules = {
        key: (policy, parsed)
        for policy in policies
        for rule, parsed in policy.rules
        for key in (rule.name, f"{rule.policy.name}/{rule.name}")
    }
    if not policies:
        raise InputError(Problem(f"{name} has no policy in Admit's own format"))
    if rule_name is None and len(policies) == 1:
        return Query(expression, loops, policies[0])
    if rule_name is None:
        raise InputError(Problem(f"{name} has several policies", "choose one with --rule POLICY/RULE"))
    if rule_name not in rules:
        raise InputError(Problem(f'no rule is named "{rule_name}"', suggest(rule_name, rules)))
    if sum(rule.name == rule_name for policy in policies for rule, _ in policy.rules) > 1:
        raise InputError(Problem(f'several rules are named "{rule_name}"', "choose one with --rule POLICY/RULE"))
    policy, parsed = rules[rule_name]
    rule = next(rule for rule, each in policy.rules if each is parsed)
    return Query(expression, loops, policy, [(loop.name, loop.source) for loop in parsed.loops], rule)


def _print(answer: Answer, problem: Problem | None, heading: list[str]) -> None:
    """Standard output gets only JSON when there is one object and no loop, so that it can be piped on."""
    heading += [f"{name} = {show(item)}" for name, item in answer.bindings.items()]
    if heading:
        _write(f"# {printable(', '.join(heading))}\n")
    if answer.value is not msgspec.UNSET:
        _write(to_json(answer.value))
    elif heading or not problem:
        _write("error\n" if problem else "unknown\n")
    if problem:
        click.echo(problem, err=True)
    elif answer.unknown:
        click.echo(f"note: {printable(answer.unknown)}", err=True)


def _write(text: str) -> None:
    click.echo(text.encode(errors="replace"), nl=False)
