"""The `admit` command. Each subcommand is the `command` of the module with its name, imported only when it runs."""

import contextlib
import gc
import importlib
import signal
import sys
from collections.abc import Iterator
from typing import Any

import click

from webhook.base.errors import ClusterError, InputError, Problem
from webhook.base.text import closest

_COMMANDS = {
    "serve": "Run the admission webhook.",
    "check": "Check manifests against policies, or against a cluster's.",
    "fix": "Edit manifests so that they pass.",
    "test": "Run policy tests.",
    "lint": "Find mistakes in policies.",
    "audit": "Report on a live cluster, or a dump of one.",
    "status": "Show what a cluster enforces.",
    "query": "Try an expression on a file.",
    "policies": "List and show the bundled policies.",
    "certs": "Issue a CA and a serving certificate.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _COMMANDS:
            command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
            # The collector need never look at what the imports made.
            gc.freeze()
            gc.enable()
            if cmd_name != "serve":
                # Policies and objects are millions of maps and lists that stay in use, so it is seldom worth its time.
                gc.set_threshold(200_000)
            return command
        if not ctx.resilient_parsing and (meant := closest(cmd_name, list(_COMMANDS))):
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {meant!r}?")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def main(self, *args: Any, **options: Any) -> Any:
        with _exit_statuses():
            return super().main(*args, **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_statuses():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_statuses():
            return super().invoke(ctx)


@contextlib.contextmanager
def _exit_statuses() -> Iterator[None]:
    """Gives each way to fail its own exit status. Click's would be 1, which here means that something was denied."""
    try:
        yield
    except (InputError, ClusterError) as error:
        with contextlib.suppress(OSError):
            click.echo(error if isinstance(error, InputError) else Problem(str(error)), err=True)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except EOFError as error:  # Click takes it for Ctrl-D at a prompt, and Admit has none.
        raise RuntimeError from error
    except OSError as error:
        # Or the interpreter would try again, as it exits, to write what is left.
        with contextlib.suppress(OSError):
            sys.stdout.close()
        if isinstance(error, BrokenPipeError):
            sys.exit(128 + signal.SIGPIPE)
        with contextlib.suppress(OSError):
            click.echo(Problem(error.strerror or str(error), file=str(error.filename or "")), err=True)
        sys.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="admit")
def main() -> None:
    """Enforce, test and audit Kubernetes policies written in YAML and JMESPath."""
