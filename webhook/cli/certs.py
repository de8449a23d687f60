"""`admit certs`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from webhook.certs import folder
from webhook.cli.options import service_host


@click.command()
@click.option("--cert-dir", type=click.Path(path_type=Path), default="certs", show_default=True, help="Where to write.")
@click.option("--host", "hosts", multiple=True, metavar="NAME", help="A DNS name or IP address to be valid for.")
@click.option("--service", metavar="NAME.NAMESPACE", callback=service_host, help="A Service to be valid for.")
@click.option("--days", type=click.IntRange(1, 3650), default=365, show_default=True, help="The leaf's lifetime.")
@click.option("--new-ca", is_flag=True, help="Replace the CA too. The old one stays in ca.crt, after the new one.")
def command(cert_dir: Path, hosts: tuple[str, ...], service: str, days: int, new_ca: bool) -> None:
    """Issue a CA and a serving certificate.

    Writes ca.crt, ca.key, tls.crt and tls.key. Run again, it issues a new certificate under the same CA, which a
    running server takes up. With no --host or --service the names stay the same, or at first are localhost's.
    """
    names = [*hosts, service] if service else hosts
    entries = folder.issue_into(cert_dir, names, datetime.now(UTC), timedelta(days=days), new_authority=new_ca)
    click.echo("\n".join(folder.summary_lines(cert_dir, entries)))
