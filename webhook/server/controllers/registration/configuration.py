"""One webhook configuration, validating or mutating: what it holds now, and how it is brought up to the claims."""

import base64
from collections.abc import Awaitable, Callable, Sequence

from cryptography import x509

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.certs import issue
from webhook.cluster.claims import Claim, Want
from webhook.cluster.discovery import Discovery, Resource
from webhook.server.controllers.base import Replica, SharedObject
from webhook.server.controllers.registration.claims import with_bundle
from webhook.server.controllers.registration.refusals import Refusals
from webhook.server.controllers.registration.webhook_rules import with_rules


class Configuration:
    """`with_claims` gives a copy of the configuration with the rules that the claims call for."""

    def __init__(
        self,
        replica: Replica,
        resource: Resource,
        with_claims: Callable[[Object, Sequence[Claim]], Object],
        discover: Callable[[], Awaitable[Discovery]],
        changed: Callable[[], None],
    ) -> None:
        self.kind = resource.kind
        #: What this replica wants it to send. None until the replica can answer reviews.
        self.claimed: set[Want] | None = None
        self.refusals = Refusals(self._try_out, discover)
        self.mirror = SharedObject(replica.client, resource, name=replica.configuration, changed=changed)
        self._replica, self._with_claims = replica, with_claims
        self._path = resource.path(name=replica.configuration)

    def bundle(self) -> list[x509.Certificate]:
        first = ((self.mirror.read() or {}).get("webhooks") or [{}])[0]
        return issue.certificates(base64.b64decode(first.get("clientConfig", {}).get("caBundle", "")))

    async def _try_out(self, wanted: list[Want]) -> None:
        if seen := self.mirror.read():
            await self._replica.client.request("PUT", self._path, with_rules(seen, [wanted]), params={"dryRun": "All"})

    async def update(self, seen: Object | None, claims: list[Claim]) -> bool:
        """Bring it from `seen` up to the claims. Returns whether it has changed, by this call or by another's.

        The caBundle and the rules are written apart, so that a cluster that refuses one still gets the other.
        """
        if seen is None:
            return False
        latest, refusal = seen, None
        for change in (with_bundle, self._with_claims):
            if (wanted := change(latest, claims)) == latest:
                continue
            try:
                latest = await self._replica.client.replace(self._path, wanted)
            except ClusterError as error:
                if error.status in (404, 409):
                    return True
                refusal = error
            else:
                self._replica.jobs.monitor.log.event(
                    "webhook_updated", name=self._replica.configuration, kind=self.kind
                )
        if refusal:
            raise refusal
        return latest is not seen
