"""What `admit certs` says of the certificates that it has written."""

from collections.abc import Iterator
from pathlib import Path

from webhook.base.text import printable
from webhook.certs import issue, renewal


def summary_lines(folder: Path, entries: renewal.Entries) -> Iterator[str]:
    for stem in ("tls", "ca"):
        certificate = renewal.pair(entries, stem).check()
        role = "the CA" if stem == "ca" else f"for {', '.join(issue.names_of(certificate))}"
        yield printable(f"{folder / stem}.crt: {role}, until {certificate.not_valid_after_utc:%Y-%m-%d}")
