"""What rules see of a cluster during one scan. Each thing is fetched when a rule first asks for it, and then kept."""

from collections import deque
from typing import Final, Self
from urllib.parse import quote

from webhook.base.data import JSON, Object, dig
from webhook.base.errors import ClusterError
from webhook.cluster.client import Client
from webhook.cluster.discovery import NAMESPACES, Discovery, no_such_kind
from webhook.cluster.lookups.api_calls import send
from webhook.cluster.lookups.fetching import REFUSAL, LiveLookups, OwnSecrets
from webhook.cluster.mirror import list_by_key, without_managed_fields
from webhook.engine.lookups import ApiCall, CallFailed, Questions, Source, UnknownError
from webhook.engine.store import Key, Listing, Store
from webhook.engine.target import Target

_NAMESPACES: Final = Source("", "Namespace")
_MAX_CALLS_KEPT: Final = 256
_MAX_GAPS: Final = 20


class ListedLookups(LiveLookups):
    """An audit's look-ups. They leave out the object being decided, which is treated as if it were being created.

    What the audit may not read raises `UnknownError` and goes in `unread`, since the webhook may well be allowed to.
    """

    def __init__(self, client: Client, discovery: Discovery, now: float, own_namespace: str) -> None:
        super().__init__()
        self._client, self._discovery, self._now = client, discovery, now
        #: What could not be read, each with the reason.
        self.unread: dict[str, str] = {}
        self._own_secrets = OwnSecrets(own_namespace)
        self._subject: tuple[JSON, JSON] = None, None
        self._subject_key: Key = "", ""
        #: The API calls that have an answer, the oldest first. Unlike lists, there can be one for every object.
        self._calls: deque[ApiCall] = deque()

    async def fetch(self, questions: Questions) -> Self:
        self._calls.extend(question for question in questions if isinstance(question, ApiCall))
        await self._store(questions)
        return self

    def turn_to(self, obj: Object) -> None:
        """Make `obj` the object that is left out of answers, and forget the oldest API calls."""
        self._subject = obj["kind"], obj["metadata"].get("uid")
        self._subject_key = obj["metadata"].get("namespace", ""), obj["metadata"].get("name", "")
        while len(self._calls) > _MAX_CALLS_KEPT:
            self._answers.pop(self._calls.popleft(), None)

    def now(self) -> float:
        return self._now

    def namespace(self, name: str) -> Object:
        listed = self._answer(_NAMESPACES, lambda: self._list(_NAMESPACES))
        if isinstance(listed, Store) and (found := listed.objects.get(("", name))):
            return found
        # The namespace is newer than the list, or this user may get namespaces but not list them.
        path = NAMESPACES.path(name=quote(name, safe=""))
        answer = self._answer(path, lambda: self._client.request("GET", path))
        return without_managed_fields(self._known(answer, f'namespace "{name}"'))

    def objects(self, source: Source) -> Listing:
        store = self._listed(source)
        found = store.objects.get(self._subject_key)
        return store.listing({self._subject_key: None} if found and not self._others(source.kind, [found]) else None)

    def get(self, source: Source, namespace: str, name: str) -> Object | None:
        found = self._listed(source).objects.get((namespace, name))
        return found if found and self._others(source.kind, [found]) else None

    def parent(self, target: Target, namespace: str, name: str) -> Object | None:
        return self._listed(Source(target.group, target.kind, namespace, name)).objects.get((namespace, name))

    def call(self, call: ApiCall) -> JSON:
        answer = self._answer(call, lambda: send(self._client, call, self._own_secrets))
        if isinstance(answer, ClusterError) and answer.status in (400, 404, 405, 422):
            raise CallFailed(f"{call.method} {call.path}: {answer}")
        answer = self._known(answer, f"the answer to {call.method} {call.path.partition('?')[0]}")
        if type(items := dig(answer, ("items",))) is list:
            return answer | {"items": self._others(str(answer.get("kind")).removesuffix("List"), items)}
        return answer

    def _others(self, kind: str, items: list[Object]) -> list[Object]:
        """The items, without the object being decided."""
        if kind != self._subject[0]:
            return items
        return [item for item in items if item["metadata"].get("uid") != self._subject[1]]

    def _listed(self, source: Source) -> Store:
        answer = self._answer(source, lambda: self._list(source))
        return self._known(answer, f"the cluster's list of {source.kind} objects")  # type: ignore[no-any-return]

    async def _list(self, source: Source) -> Store:
        resource = self._discovery.find(source.group, source.kind)
        if resource is None:
            raise ClusterError(no_such_kind(source.group, source.kind))
        if self._own_secrets.include(source):
            raise ClusterError(REFUSAL)
        found, _ = await list_by_key(self._client, resource, source.namespace, source.name, size=100)
        return Store(found)

    def _known(self, answer: JSON, what: str) -> JSON:
        """The answer, unless it is an error. Then `what` is noted as unread, and `UnknownError` is raised."""
        if not isinstance(answer, ClusterError):
            return answer
        if len(self.unread) < _MAX_GAPS:
            self.unread.setdefault(what, str(answer))
        raise UnknownError(what, f"it could not be read: {answer}")
