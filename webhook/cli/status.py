"""`admit status`: what a cluster enforces, and whether its webhook works."""

import sys

import click
import msgspec
import uvloop

from webhook.cli import options
from webhook.cluster.access import ClusterAccess
from webhook.status.model import Status
from webhook.status.run import read_status
from webhook.status.text import render_text


@click.command()
@options.cluster_options("By default, the one kubectl uses.", "The cluster that this pod runs in.")
@click.option("-n", "--namespace", metavar="NAME", callback=options.valid_names, help="Show what applies there.")
@options.instance_option
@options.output_option("json")
def command(cluster: ClusterAccess, namespace: str | None, instance: str | None, output: str) -> None:
    """Show the policies and exceptions that a cluster enforces, and the health of its webhook.

    It only reads, and reads no Secret.

    \b
    Exit status:
      0  the webhook works, and every policy that is meant to be in force is
      1  a policy, the replicas, a certificate or the registration is out of order
      2  unusable cluster or usage, or Admit is not installed
      3  nothing is known to be wrong, but something could not be read or is changing
    """
    options.refuse_together(options.given_options(), "--in-cluster", "--kubeconfig", "--context")

    async def read() -> Status:
        async with cluster.client() as client:
            return await read_status(client, instance or "", namespace or "")

    status = uvloop.run(read())
    if output == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(status)))
    else:
        click.echo(render_text(status).encode(errors="replace"), nl=False)
    sys.exit(status.exit_status())
