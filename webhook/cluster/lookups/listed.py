"""What rules see of a cluster during one scan. Each thing is fetched when a rule first asks for it, and then kept."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Final
from urllib.parse import quote

from webhook.base.data import JSON, Object, dig
from webhook.base.errors import ClusterError
from webhook.cluster.client import Client
from webhook.cluster.discovery import Discovery
from webhook.cluster.mirror import without_managed_fields
from webhook.engine.lookups import ApiCall, CallFailed, Pending, Source, UnknownError
from webhook.engine.request import Target

_NAMESPACES: Final = Source("", "Namespace")
_MAX_CALLS_KEPT: Final = 256
_MAX_GAPS: Final = 20


class ListedLookups:
    """The object being judged is left out of every answer, as it would be if it were being created.

    What the auditor may not read is `UnknownError`, and a gap: the webhook may well be allowed to.
    """

    def __init__(self, client: Client, discovery: Discovery, now: float, own_namespace: str) -> None:
        self._client = client
        self._discovery = discovery
        self._now = now
        #: What could not be read, each with the reason.
        self.unread: dict[str, str] = {}
        self._own_namespace = own_namespace
        self._subject: tuple[JSON, JSON] = None, None
        self._lists: dict[object, JSON] = {}
        self._calls: dict[object, JSON] = {}

    def turn_to(self, obj: Object) -> None:
        self._subject = obj["kind"], obj["metadata"].get("uid")
        while len(self._calls) > _MAX_CALLS_KEPT:
            del self._calls[next(iter(self._calls))]

    def now(self) -> float:
        return self._now

    def namespace(self, name: str) -> Object:
        listed = self._ask(self._lists, _NAMESPACES, lambda: self._list(_NAMESPACES))
        if isinstance(listed, dict) and (found := listed.get(("", name))):
            return found  # type: ignore[no-any-return]
        # It is new, or this user may read only some.
        path = f"/api/v1/namespaces/{quote(name, safe='')}"
        answer = self._ask(self._lists, path, lambda: self._client.request("GET", path))
        return without_managed_fields(self._known(answer, f'namespace "{name}"'))

    def objects(self, source: Source) -> Sequence[Object]:
        return self._others(source.kind, [*self._index(source).values()])

    def get(self, source: Source, namespace: str, name: str) -> Object | None:
        found = self._index(source).get((namespace, name))
        return found if found and self._others(source.kind, [found]) else None

    def parent(self, target: Target, namespace: str, name: str) -> Object | None:
        return self._index(Source(target.group, target.kind, namespace, name)).get((namespace, name))

    def call(self, call: ApiCall) -> JSON:
        from webhook.cluster.lookups.api_calls import send

        answer = self._ask(self._calls, call, lambda: send(self._client, call, self._own_namespace))
        if isinstance(answer, ClusterError) and answer.status in (400, 404, 405, 422):
            raise CallFailed(f"{call.method} {call.path}: {answer}")
        answer = self._known(answer, f"the answer to {call.method} {call.path.partition('?')[0]}")
        if type(items := dig(answer, ("items",))) is list:
            return answer | {"items": self._others(str(answer.get("kind")).removesuffix("List"), items)}
        return answer

    def _others(self, kind: str, items: list[Object]) -> list[Object]:
        if kind != self._subject[0]:
            return items
        return [item for item in items if item["metadata"].get("uid") != self._subject[1]]

    def _index(self, source: Source) -> dict[tuple[str, str], Object]:
        answer = self._ask(self._lists, source, lambda: self._list(source))
        return self._known(answer, f"the cluster's list of {source.kind} objects")  # type: ignore[no-any-return]

    async def _list(self, source: Source) -> dict[tuple[str, str], Object]:
        resource = self._discovery.find(source.group, source.kind)
        if resource is None:
            raise ClusterError(f'the cluster has no kind {source.kind} in the API group "{source.group}"')
        if (source.group, source.kind) == ("", "Secret") and source.namespace == self._own_namespace != "":
            raise ClusterError("policies may not read the Secrets of Admit's own namespace")
        only = {"fieldSelector": f"metadata.name={source.name}"} if source.name else None
        found = {}
        async for page in self._client.pages(resource, source.namespace, size=100, params=only):
            for item in page.items:
                found[item["metadata"].get("namespace", ""), item["metadata"]["name"]] = without_managed_fields(item)
        return dict(sorted(found.items()))

    def _ask(self, answers: dict[object, JSON], question: object, ask: Callable[[], Awaitable[JSON]]) -> JSON:
        """The answer, or the `ClusterError` that came instead."""

        async def fetch() -> "ListedLookups":
            try:
                answers[question] = await ask()
            except ClusterError as error:
                answers[question] = error
            return self

        if question not in answers:
            raise Pending(fetch)
        return answers[question]

    def _known(self, answer: JSON, what: str) -> JSON:
        if not isinstance(answer, ClusterError):
            return answer
        if len(self.unread) < _MAX_GAPS:
            self.unread.setdefault(what, str(answer))
        raise UnknownError(what, f"audit could not read it: {answer}")
