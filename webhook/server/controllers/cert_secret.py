"""The certificate Secret, which the replicas fill and renew between them."""

import asyncio
import base64
import contextlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Final

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.certs import renewal
from webhook.certs.renewal import Entries, Lifetimes
from webhook.cluster.client import Client
from webhook.cluster.discovery import Resource
from webhook.cluster.mirror import Mirror
from webhook.daemon.file_watcher import Files
from webhook.daemon.jobs import Jobs, pause
from webhook.daemon.monitor import Monitor
from webhook.server.tls import Tls

_SECRETS: Final = Resource("", "v1", "Secret", "secrets", namespaced=True)


class CertificateSecret:
    """Writes carry the version that was read, so when replicas race one wins and the rest take what it wrote."""

    def __init__(self, client: Client, namespace: str, name: str, host: str, tls: Tls, monitor: Monitor) -> None:
        self._client = client
        self._key = namespace, name
        self._host = host
        self._tls = tls
        self._monitor = monitor
        self._wake = asyncio.Event()
        self._offered: Entries = {}
        self._last: Object = {}
        only = {"fieldSelector": f"metadata.name={name}"}
        self._mirror = Mirror(client, _SECRETS, namespace, params=only, changed=self._wake.set)

    def start(self, client_ca: Path | None, jobs: Jobs) -> None:
        async def reload_client_ca() -> None:
            async for _ in files.changes():
                self._offered = {}
                self._wake.set()

        self._mirror.start(jobs, self._key[1])
        jobs.start("renew certificate", self._run)
        if client_ca:
            files = Files(lambda: [client_ca])
            jobs.start("reload client CA", reload_client_ca)

    async def _run(self) -> None:
        while True:
            if self._mirror.synced:
                await self._reconcile()
                self._monitor.job("renew certificate")
            await pause(self._wake, renewal.CHECK_SECONDS)

    async def _reconcile(self) -> None:
        secret = self._mirror.items.get(self._key)
        if secret is None:
            await self._client.ensure(_SECRETS, *self._key, self._last)
            return
        self._last = secret
        found = {name: base64.b64decode(text) for name, text in secret.get("data", {}).items() if name in renewal.NAMES}
        # Replicas keep an earlier CA published for as long as they need it, so the Secret does not have to.
        wanted = renewal.without_earlier_authorities(renewal.renew(found, [self._host], datetime.now(UTC), Lifetimes()))
        if wanted != found:
            if not self._offered:
                with contextlib.suppress(ValueError):  # One that is due for renewal can serve if the write fails.
                    self._tls.offer(found)
                    self._offered = found
            data = {name: base64.b64encode(content).decode() for name, content in wanted.items()}
            patch = {"metadata": {"resourceVersion": secret["metadata"]["resourceVersion"]}, "data": data}
            try:
                await self._client.merge(_SECRETS.path(*self._key), patch)
            except ClusterError as error:
                if error.status != 409:
                    raise
            else:
                self._monitor.log.event("certificate_issued", new_ca=wanted["ca.key"] != found.get("ca.key"))
        elif found != self._offered:
            self._offered = found
            try:
                self._tls.offer(found)
            except ValueError as error:
                self._monitor.reloaded("certificate", str(error), secret=self._key[1])
