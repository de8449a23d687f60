"""The certificate Secret, which the replicas fill and renew between them."""

import base64
import contextlib
from datetime import UTC, datetime

from webhook.certs import renewal
from webhook.certs.renewal import Entries
from webhook.cluster.discovery import SECRETS
from webhook.daemon.file_watcher import Files
from webhook.daemon.jobs import pause
from webhook.server.controllers.base import Controller, Replica, SharedObject


class CertificateSecret(Controller):
    def __init__(self, replica: Replica, name: str) -> None:
        super().__init__(replica)
        self._tls, self._host = replica.tls, replica.settings.service
        self._offered: Entries = {}
        self._secret = SharedObject(self._client, SECRETS, replica.namespace, name, self._wake.set)
        self._secret.start(replica.jobs)
        replica.jobs.start("renew certificate", self._run)
        if client_ca := replica.settings.client_ca:
            files = Files(lambda: [client_ca])
            replica.jobs.start("reload client CA", lambda: self._reload_client_ca(files))

    async def _reload_client_ca(self, files: Files) -> None:
        async for _ in files.changes():
            self._offered = {}
            self._wake.set()

    async def _run(self) -> None:
        while True:
            if self._secret.synced:
                await self._reconcile()
                self._monitor.job("renew certificate")
            await pause(self._wake, renewal.CHECK_SECONDS)

    async def _reconcile(self) -> None:
        secret = self._secret.read()
        if secret is None:
            await self._secret.write(None, {})
            return
        found = {name: base64.b64decode(text) for name, text in secret.get("data", {}).items() if name in renewal.NAMES}
        # Replicas keep an earlier CA published for as long as they need it, so the Secret does not have to.
        wanted = renewal.without_earlier_authorities(renewal.renew(found, [self._host], datetime.now(UTC)))
        if wanted != found:
            if not self._offered:
                with contextlib.suppress(ValueError):  # If the write fails, the old certificate can still serve.
                    self._tls.offer(found)
                    self._offered = found
            data = {name: base64.b64encode(content).decode() for name, content in wanted.items()}
            if await self._secret.write(secret, {"data": data}):
                self._monitor.log.event("certificate_issued", new_ca=wanted["ca.key"] != found.get("ca.key"))
        elif found != self._offered:
            self._offered = found
            try:
                self._tls.offer(found)
            except ValueError as error:
                self._monitor.reloaded("certificate", str(error), secret=self._secret.name)
