"""The options that several commands take, and the checks on which options go together."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import click
from click.core import ParameterSource

from webhook.base.errors import InputError
from webhook.cluster.access import ClusterAccess

if TYPE_CHECKING:
    from webhook.registry.lookups.background import BackgroundImages

Command: TypeAlias = Callable[..., None]

_LABEL = re.compile(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?").fullmatch


def combined(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator for several options, which --help lists in this order."""
    return lambda command: functools.reduce(lambda inner, option: option(inner), reversed(options), command)


def output_option(*formats: str, help: str = "The format of the report.") -> Callable[[Command], Command]:
    return click.option("-o", "--output", type=click.Choice(["text", *formats]), default="text", help=help)


def valid_names(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    for name in [value] if isinstance(value, str) else value or ():
        if not _LABEL(name):
            raise click.BadParameter(f"{name!r} is not a name of up to 63 lower-case letters, digits and dashes")
    return value


def service_host(context: click.Context, parameter: click.Parameter, value: str | None) -> str:
    """Turns NAME.NAMESPACE into the name that the API server expects in the certificate."""
    if value is None:
        return ""
    parts = value.removesuffix(".svc").split(".")
    if len(parts) != 2 or not all(parts):
        raise click.BadParameter("give NAME.NAMESPACE, as in admit.admit-system")
    return ".".join([*parts, "svc"])


def _refuse_bare_names(context: click.Context, parameter: click.Parameter, names: Sequence[str]) -> Sequence[str]:
    from webhook.policy.bundled import PREFIX, bundled_files  # Spares `admit certs` the import of the YAML reader.

    for name in (name for name in names if name and not os.path.exists(name)):
        try:
            bundled_files(PREFIX + name)
        except InputError:
            continue
        raise click.BadParameter(f"there is no file {name!r}. Did you mean {PREFIX + name!r}?")
    return names


crd_option = click.option(
    "--crd", metavar="PATH", multiple=True, help="CustomResourceDefinitions to lint custom kinds against."
)

instance_option = click.option(
    "--instance", metavar="NAME", callback=valid_names, help="The Admit installation, if the cluster has several."
)

policy_options = combined(
    click.option(
        "-p",
        "--policy",
        metavar="POLICY",
        multiple=True,
        callback=_refuse_bare_names,
        help="A file, a folder or a bundled name. Repeatable.  [default: builtin:core]",
    ),
    click.option(
        "--skip-unsupported", is_flag=True, help="Load the Kyverno rules that Admit can run, and list the others."
    ),
)


def resource_options(admit_help: str = "all that Admit enforces there") -> Callable[[Command], Command]:
    """Adds the options that say which of a cluster's policies to load. `admit_help` is what --watch admit loads."""
    return combined(
        click.option(
            "--watch",
            multiple=True,
            type=click.Choice(["admit", "kyverno"]),
            help=f"Load the cluster's policies: {admit_help}, or its kyverno.io resources. Repeatable.",
        ),
        click.option(
            "--kyverno-exceptions",
            multiple=True,
            metavar="NAMESPACE",
            help="With --watch kyverno, a namespace whose PolicyExceptions count, or * for all. Repeatable.",
        ),
        click.option(
            "--no-default-policy", is_flag=True, help="With no -p, load no policy files, in place of builtin:core."
        ),
    )


def cluster_options(kubeconfig_help: str, in_cluster_help: str) -> Callable[[Command], Command]:
    """Adds --kubeconfig, --context and --in-cluster, which the command gets as one `ClusterAccess` named `cluster`."""

    def as_one(command: Command) -> Command:
        @functools.wraps(command)
        def with_cluster(kubeconfig: str | None, context: str | None, in_cluster: bool, **others: Any) -> None:
            command(cluster=ClusterAccess(kubeconfig, context, in_cluster), **others)

        return with_cluster

    return combined(
        click.option("--kubeconfig", type=click.Path(dir_okay=False), help=kubeconfig_help),
        click.option("--context", metavar="NAME", help="The context in the kubeconfig."),
        click.option("--in-cluster", is_flag=True, help=in_cluster_help),
        as_one,
    )


def given_options() -> dict[str, Any]:
    """The options on the command line, by long name, with their values."""
    context = click.get_current_context()
    return {
        max(parameter.opts, key=len): context.params[str(parameter.name)]
        for parameter in context.command.params
        if context.get_parameter_source(str(parameter.name)) == ParameterSource.COMMANDLINE
    }


def refuse_together(given: Collection[str], option: str, *others: str) -> None:
    if option in given and (clash := set(others).intersection(given)):
        raise click.UsageError(f"{option} does not go with {min(clash)}")


def refuse_without(given: Collection[str], needed: str, present: object, *options: str) -> None:
    """Refuses each of `options` unless what they need is `present`. `needed` names that for the user."""
    if not present and (unused := [option for option in options if option in given]):
        raise click.UsageError(f"{unused[0]} needs {needed}")


def check_resource_options(given: dict[str, Any]) -> None:
    refuse_without(given, "--watch kyverno", "kyverno" in given.get("--watch", ()), "--kyverno-exceptions")


registry_option = click.option(
    "--registry", is_flag=True, help="Ask the registries that policies name, for rules about signatures."
)


def registries(is_asked: bool) -> "contextlib.AbstractContextManager[BackgroundImages | None]":
    """What answers rules' questions about images, if `--registry` asks for that."""
    if not is_asked:
        return contextlib.nullcontext()
    from webhook.registry.lookups.background import BackgroundImages  # Slow to import.

    return BackgroundImages()
