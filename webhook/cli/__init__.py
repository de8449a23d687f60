"""The `admit` command. Each subcommand is the `command` of the module with its name, imported only when it runs."""

import importlib
import sys
from typing import Any

import click

from webhook.errors import InputError

_COMMANDS = {
    "serve": "Run the admission webhook.",
    "check": "Check manifests against policies, with no cluster.",
    "test": "Run policy tests.",
    "lint": "Find mistakes in policies.",
    "audit": "Report on a live cluster, or a dump of one.",
    "query": "Try an expression on a file.",
    "policies": "List and show the bundled policies.",
    "certs": "Issue a CA and a serving certificate.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(error, err=True)
            sys.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="admit")
def main() -> None:
    """Enforce, test and audit Kubernetes policies written in YAML and JMESPath."""
