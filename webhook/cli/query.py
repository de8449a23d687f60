"""`admit query`: what an expression gives on a real object, before it goes into a rule."""

import os
import sys

import click

from webhook.check.query import ExpressionQuery
from webhook.check.query_output import print_answers
from webhook.cli.options import output_option
from webhook.cli.request_options import RequestOptions, request_options
from webhook.documents import SUFFIXES
from webhook.manifests import load_objects


@click.command()
@click.argument("expression")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("-p", "--policy", metavar="POLICY", help="Take the params, variables and data of this policy.")
@click.option("--rule", metavar="NAME", help="Take the forEach of this rule of the policy.")
@click.option(
    "--for-each", "loops", metavar="'NAME in EXPR'", multiple=True, help="Evaluate for each item. Repeat to nest."
)
@output_option("json", help="The format of the answers.")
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
    query = ExpressionQuery(expression, loops, policy, rule)
    manifests = load_objects(paths or ["-"])
    scenario = request.scenario(lambda kind: (each.value for each in manifests if each.value["kind"] == kind))
    sys.exit(print_answers(query, manifests, scenario, as_json=output == "json"))
