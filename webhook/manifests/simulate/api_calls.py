"""A Kyverno `apiCall` as a question about supplied objects: what it asks for, and the list that it gets back."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, unquote

from webhook.base.data import Object, dig
from webhook.engine.lookups import ApiCall, CallFailed, UnknownError
from webhook.kube.kinds import KIND_OF, join_api_version
from webhook.kube.selectors import compile_selector, parse_selector

_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/(?P<version>[^/]+)(?:/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<resource>[^/]+)(?:/(?P<name>[^/]+))?/?"
).fullmatch


class ObjectQuery:
    """A GET of one object or of a list. Raises `UnknownError` for any other call, which only a cluster can answer."""

    def __init__(self, call: ApiCall) -> None:
        path, _, query = call.path.partition("?")
        self._parameters = dict(parse_qsl(query))
        match = _PATH(path)
        if call.method != "GET" or not match or self._parameters.keys() - {"labelSelector", "limit"}:
            raise UnknownError(f"the answer to {call.method} {path}", "only a cluster can answer it: use admit audit")
        self.group, self.version, self.namespace, self.resource, self.name = map(unquote, match.groups(""))

    def listing(self, kind: str, items: Sequence[Object], untyped: dict[int, Object]) -> Object:
        """The list that the API server would send, if it held `items`. `untyped` keeps its items, by those `id`s."""
        if selector := self._parameters.get("labelSelector"):
            try:
                matches = compile_selector(parse_selector(selector))
            except ValueError as error:
                raise CallFailed(str(error)) from None
            items = [item for item in items if matches(dig(item, ("metadata", "labels")) or {})]
        if (limit := self._parameters.get("limit", "")).isdecimal() and int(limit):
            items = items[: int(limit)]
        if (self.group, self.resource) in KIND_OF:
            # The items of a built-in kind's list do not say what they are.
            items = [untyped.get(id(item)) or untyped.setdefault(id(item), _without_type(item)) for item in items]
        api_version = join_api_version(self.group, self.version)
        return {"apiVersion": api_version, "kind": f"{kind}List", "metadata": {}, "items": list(items)}


def _without_type(item: Object) -> Object:
    return {key: value for key, value in item.items() if key not in ("apiVersion", "kind")}
