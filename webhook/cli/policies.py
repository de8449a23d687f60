"""`admit policies`: list and show the bundled policies."""

import click

from webhook.cli.options import output_option
from webhook.policy import catalogue
from webhook.reports.json import to_json
from webhook.reports.terminal import painter, wants_colour


@click.command()
@click.argument("name", required=False)
@output_option("json", "markdown", help="The format of the list.")
def command(name: str | None, output: str) -> None:
    """List the bundled policies or those of a set, or show one policy.

    NAME is a set, such as builtin:pod-security/baseline, or a policy, such as no-latest-tag.
    """
    name = name and catalogue.full_name(name)
    entries = catalogue.entries_of(name)
    if output == "json":
        click.echo(to_json({"policies": entries}), nl=False)
    elif output == "markdown":
        click.echo("\n".join(catalogue.markdown_lines(entries)))
    elif [entry.reference for entry in entries] == [name]:
        click.echo(catalogue.source_of(entries[0]), nl=False)
    else:
        click.echo("\n".join(catalogue.terminal_lines(entries, painter(wants_colour()))), color=True)
