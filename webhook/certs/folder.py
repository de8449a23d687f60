"""Certificates as files. Nothing here overwrites a certificate or a key that Admit did not issue."""

import contextlib
import fcntl
import os
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Final

from webhook.base.atomic import write_atomically
from webhook.base.errors import InputError, Problem
from webhook.base.text import printable
from webhook.certs import issue, renewal
from webhook.certs.renewal import Entries

LOCAL_NAMES: Final = ("localhost", "127.0.0.1", "::1")


def read(folder: Path) -> Entries:
    entries = {}
    for name in renewal.NAMES:
        with contextlib.suppress(FileNotFoundError):
            entries[name] = (folder / name).read_bytes()
    return entries


def issue_into(
    folder: Path, names: Sequence[str], now: datetime, lifetime: timedelta, *, new_authority: bool = False
) -> Entries:
    """Issue a new leaf, under the folder's CA if that is still good. With no `names` it keeps the old leaf's."""
    with _locked(folder):
        found = read(folder)
        if found and not _is_ours(found):
            hint = "choose an empty folder, or move these files away"
            raise InputError(Problem(f"Admit did not issue {', '.join(found)}, or they are damaged", hint, str(folder)))
        # Without its key the CA is replaced, and stays in the bundle behind the new one.
        keep = ("ca.crt",) if new_authority else ("ca.crt", "ca.key")
        kept = {name: found[name] for name in keep if name in found}
        return _write(folder, found, renewal.renew(kept, names or _names(found) or LOCAL_NAMES, now, lifetime))


def provide(folder: Path, names: Sequence[str], now: datetime) -> None:
    """Fill an empty folder, and renew a leaf of Admit's own that is near its end or lacks one of `names`."""
    with _locked(folder):
        found = read(folder)
        if found and not _is_ours(found):
            return
        if not found or os.access(folder, os.W_OK):
            _write(folder, found, renewal.renew(found, [*(_names(found) or LOCAL_NAMES), *names], now))


def summary_lines(folder: Path, entries: Entries) -> Iterator[str]:
    """What `admit certs` says of the certificates that it has written."""
    for stem in ("tls", "ca"):
        certificate = renewal.pair(entries, stem).check()
        role = "the CA" if stem == "ca" else f"for {', '.join(issue.names_of(certificate))}"
        yield printable(f"{folder / stem}.crt: {role}, until {certificate.not_valid_after_utc:%Y-%m-%d}")


def _names(entries: Entries) -> list[str]:
    return [name for leaf in issue.certificates(entries.get("tls.crt", b""))[:1] for name in issue.names_of(leaf)]


def _is_ours(entries: Entries) -> bool:
    """Whether Admit made the CA, has its key, and issued the leaf."""
    try:
        authority = renewal.pair(entries, "ca").check()
    except ValueError:
        return False
    leaves = issue.certificates(entries.get("tls.crt", b""))[:1]
    return authority.subject.rfc4514_string().startswith("CN=Admit CA ") and all(
        issue.issued_by(leaf, issue.certificates(entries["ca.crt"])) for leaf in leaves
    )


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock the folder, so that servers started together on an empty one end up with one CA."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)
    except OSError as error:
        raise InputError(Problem(f"cannot keep certificates here: {error.strerror}", file=str(folder))) from None


def _write(folder: Path, before: Entries, after: Entries) -> Entries:
    for name, content in after.items():
        if content != before.get(name):
            write_atomically(folder / name, content, 0o644 if name.endswith(".crt") else 0o600)
    return after
