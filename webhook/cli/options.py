"""The options that name policies, shared by the commands that take them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from webhook.engine.policy_set import PolicySet
from webhook.loader import load

F = TypeVar("F", bound=Callable[..., Any])


def policy_options(command: F) -> F:
    """Adds the parameters `policy` and `skip_unsupported`."""
    command = click.option(
        "--skip-unsupported", is_flag=True, help="Load the Kyverno rules that Admit can run, and list the others."
    )(command)
    return click.option(
        "-p",
        "--policy",
        metavar="POLICY",
        multiple=True,
        help="A file, a folder or a bundled name. Repeatable.  [default: builtin:core]",
    )(command)


def load_policies(policy: Sequence[str], skip_unsupported: bool) -> PolicySet:
    """Loads what the options name, and prints the warnings."""
    loaded = load(policy, skip_unsupported=skip_unsupported)
    for warning in loaded.warnings:
        click.echo(warning, err=True)
    return loaded.policies
