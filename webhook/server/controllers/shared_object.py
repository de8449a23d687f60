"""A ConfigMap or a Secret that all the replicas watch and write."""

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.cluster.mirror import Mirror


class SharedObject(Mirror):
    """Writes carry the version that was read, so when replicas race, one wins and the rest take what it wrote."""

    #: The object as last seen, so that one which Helm owned is Helm's again if it has to be made anew.
    _last: Object | None = None

    def read(self) -> Object | None:
        found = self.items.get((self.namespace, self.name))
        self._last = found or self._last
        return found

    async def create(self) -> None:
        await self._client.ensure(self.resource, self.namespace, self.name, self._last or {})

    async def write(self, seen: Object, patch: Object) -> bool:
        """Merge `patch` into the object. False if it is no longer as `seen`, in which case the watch brings it."""
        version = {"resourceVersion": seen["metadata"]["resourceVersion"]}
        try:
            await self._client.merge(self.resource.path(self.namespace, self.name), {"metadata": version, **patch})
        except ClusterError as error:
            if error.status not in (404, 409):
                raise
            return False
        return True
