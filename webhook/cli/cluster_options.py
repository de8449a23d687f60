"""Options about a cluster that more than one command takes."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def resource_options(command: Command) -> Command:
    """Adds `watch`, `kyverno_exceptions` and `no_default_policy`."""
    command = click.option(
        "--no-default-policy", is_flag=True, help="With no -p, load no policy files, in place of builtin:core."
    )(command)
    command = click.option(
        "--kyverno-exceptions",
        multiple=True,
        metavar="NAMESPACE",
        help="With --watch kyverno, a namespace whose PolicyExceptions count, or * for all. Repeatable.",
    )(command)
    return click.option(
        "--watch",
        multiple=True,
        type=click.Choice(["admit", "kyverno"]),
        help="Also load the cluster's admit.dev or kyverno.io policy resources. Repeatable.",
    )(command)


def service_host(context: click.Context, parameter: click.Parameter, value: str | None) -> str:
    """From NAME.NAMESPACE, the name that the API server expects in the certificate."""
    if value is None:
        return ""
    parts = value.removesuffix(".svc").split(".")
    if len(parts) != 2 or not all(parts):
        raise click.BadParameter("give NAME.NAMESPACE, as in admit.admit-system")
    return ".".join([*parts, "svc"])
