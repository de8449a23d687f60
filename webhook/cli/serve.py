"""`admit serve`."""

from pathlib import Path
from typing import Any

import click

from webhook.base.errors import InputError, Problem
from webhook.cli.options import (
    check_resource_options,
    cluster_options,
    given_options,
    policy_options,
    refuse_without,
    resource_options,
    service_host,
)
from webhook.loading.load import DEFAULT_POLICIES
from webhook.server.settings import Settings

_PATH = click.Path(path_type=Path)
_PORT = click.IntRange(0, 65535)


@click.command()
@policy_options
@click.option(
    "--mode",
    type=click.Choice(["enforce", "warn", "audit"]),
    default="enforce",
    show_default=True,
    help="Soften every policy: warn instead of denying, or only record.",
)
@click.option("--mutate", is_flag=True, help="Also serve POST /mutate: change objects where a policy asks for it.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on, or * for all.")
@click.option("--port", type=_PORT, default=8443, show_default=True, help="For reviews, over TLS.")
@click.option("--monitor-port", type=_PORT, help="Also serve health, readiness and metrics here, over plain HTTP.")
@click.option("--drain", type=click.IntRange(0), default=0, metavar="SECONDS", help="Keep answering after SIGTERM.")
@click.option(
    "--cert-dir", type=_PATH, default="certs", show_default=True, help="Has tls.crt and tls.key; filled if empty."
)
@click.option("--client-ca", type=_PATH, help="Require a client certificate from a CA in this file.")
@click.option("--client-name", "client_names", multiple=True, metavar="NAME", help="And require one of these names.")
@cluster_options(
    "Follow this cluster's namespaces and data. No cluster by default.", "Follow the cluster that this pod runs in."
)
@resource_options("its admit.dev resources")
@click.option("--service", metavar="NAME.NAMESPACE", callback=service_host, help="The Service in front of this server.")
@click.option("--cert-secret", metavar="NAME", help="Keep certificates in this Secret, in place of --cert-dir.")
@click.option("--webhook-config", metavar="NAME", help="Keep this webhook configuration's rules and caBundle current.")
def command(policy: tuple[str, ...], no_default_policy: bool, **options: Any) -> None:
    """Run the admission webhook: POST /validate over TLS.

    Policy files and certificates are reloaded when they change. The log is JSON lines on standard output.
    """
    settings = Settings(policies=policy or (() if no_default_policy else DEFAULT_POLICIES), **options)
    _check(settings)
    from webhook.server.process import run  # Help and usage errors need not wait for the HTTP stack.

    run(settings)


def _check(settings: Settings) -> None:
    cluster = settings.cluster
    # An empty value, as from an unset variable in a script, counts as no option.
    given = {option: value for option, value in given_options().items() if value}
    needs_cluster = "--watch", "--cert-secret", "--webhook-config"
    refuse_without(given, "--kubeconfig or --in-cluster", settings.has_cluster, *needs_cluster)
    refuse_without(given, "--kubeconfig", cluster.kubeconfig, "--context")
    refuse_without(given, "--service", settings.service, "--cert-secret")
    refuse_without(given, "--client-ca", settings.client_ca, "--client-name")
    check_resource_options(given)
    if cluster.in_cluster and cluster.kubeconfig:
        raise click.UsageError("give either --kubeconfig or --in-cluster")
    if not settings.policies and not settings.watch:
        raise InputError(Problem("no policies", "name some with -p, or load the cluster's with --watch"))
