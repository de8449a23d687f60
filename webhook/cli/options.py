"""The options that name policies, shared by the commands that take them."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from webhook.base.errors import InputError
from webhook.engine.policy_set import PolicySet
from webhook.loading.load import load
from webhook.policy.bundled import PREFIX, bundled_files

F = TypeVar("F", bound=Callable[..., Any])

_LABEL = re.compile(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?").fullmatch

crd_option = click.option(
    "--crd", metavar="PATH", multiple=True, help="CustomResourceDefinitions to lint custom kinds against."
)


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
        callback=_refuse_bare_names,
        help="A file, a folder or a bundled name. Repeatable.  [default: builtin:core]",
    )(command)


def valid_names(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    for name in [value] if isinstance(value, str) else value:
        if not _LABEL(name):
            raise click.BadParameter(f"{name!r} is not a name of up to 63 lower-case letters, digits and dashes")
    return value


def _refuse_bare_names(context: click.Context, parameter: click.Parameter, names: Sequence[str]) -> Sequence[str]:
    for name in (name for name in names if name and not os.path.exists(name)):
        try:
            bundled_files(PREFIX + name)
        except InputError:
            continue
        raise click.BadParameter(f"there is no file {name!r}. Did you mean {PREFIX + name!r}?")
    return names


def load_policies(policy: Sequence[str], skip_unsupported: bool) -> PolicySet:
    """Loads what the options name, and prints the warnings."""
    loaded = load(policy, skip_unsupported=skip_unsupported)
    for warning in loaded.warnings:
        click.echo(warning, err=True)
    return loaded.policies
