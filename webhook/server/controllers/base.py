"""What the controllers have in common."""

import asyncio

from msgspec import Struct

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.cluster.client import Client
from webhook.cluster.mirror import Mirror
from webhook.cluster.served import ServedKinds
from webhook.daemon.jobs import Jobs
from webhook.server.policy_store import PolicyStore
from webhook.server.settings import Settings
from webhook.server.tls import Tls


class Replica(Struct, frozen=True):
    """The parts of one running server that its controllers work with."""

    settings: Settings
    namespace: str
    #: The name of the webhook configurations, or empty if the replica does not register itself.
    configuration: str
    client: Client
    served: ServedKinds
    store: PolicyStore
    tls: Tls
    jobs: Jobs


class Controller:
    """Keeps one thing in the cluster as it should be. Making a controller starts its jobs, which sleep on `_wake`."""

    def __init__(self, replica: Replica) -> None:
        self._replica, self._client, self._monitor = replica, replica.client, replica.jobs.monitor
        self._wake = asyncio.Event()


class SharedObject(Mirror):
    """One object that all the replicas watch and write. When they race, one wins and the rest take what it wrote."""

    #: The object as last seen, so that one which Helm owned is Helm's again if it has to be made anew.
    _last: Object | None = None

    def read(self) -> Object | None:
        found = self.items.get((self.namespace, self.name))
        self._last = found or self._last
        return found

    async def write(self, seen: Object | None, patch: Object) -> bool:
        """Merge `patch` into the object. False if that is missing or no longer as `seen`: the watch will bring it."""
        if seen is None:
            await self._client.ensure(self.resource, self.namespace, self.name, self._last or {})
            return False
        version = {"resourceVersion": seen["metadata"]["resourceVersion"]}
        try:
            await self._client.merge(self.resource.path(self.namespace, self.name), {"metadata": version, **patch})
        except ClusterError as error:
            if error.status not in (404, 409):
                raise
            return False
        return True
