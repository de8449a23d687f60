"""A server's certificate in a folder: loading it, reloading it when it changes, and renewing one that Admit issued."""

import asyncio
from datetime import UTC, datetime
from pathlib import Path

from webhook.base.errors import InputError, Problem
from webhook.certs import folder, renewal
from webhook.daemon.file_watcher import Files
from webhook.daemon.jobs import Jobs
from webhook.server.tls import Tls


def serve_folder(tls: Tls, path: Path, names: list[str], client_ca: Path | None, jobs: Jobs) -> None:
    """Load the folder's certificate, issuing one if it is empty, and start the jobs that reload and renew it."""

    def load() -> str:
        """Why the certificate cannot be served. Empty if it can."""
        try:
            tls.offer(folder.read(path))
        except (OSError, ValueError) as error:
            return str(error)
        return ""

    async def reload() -> None:
        async for _ in files.changes():
            if error := load():
                jobs.monitor.reloaded("certificate", error, folder=str(path))

    async def renew() -> None:
        while True:
            await asyncio.sleep(renewal.CHECK_SECONDS)
            if (path / "ca.key").exists():  # An emptied folder must not get a CA that nobody trusts.
                folder.provide(path, names, datetime.now(UTC))

    folder.provide(path, names, datetime.now(UTC))
    files = Files(lambda: [*(path / name for name in renewal.NAMES), *filter(None, [client_ca])])
    if error := load():
        raise InputError(Problem(error, "mend the files, or name an empty folder with --cert-dir", str(path)))
    jobs.start("reload certificate", reload)
    jobs.start("renew certificate", renew)
