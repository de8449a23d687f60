"""A Kyverno `apiCall` answered from supplied objects, where they settle the answer."""

import re
from urllib.parse import parse_qsl, unquote

from webhook.base.data import JSON, dig
from webhook.engine.lookups import ApiCall, CallFailed, Source, UnknownError
from webhook.kube.kinds import KIND_OF
from webhook.kube.selectors import Requirement, compile_selector
from webhook.manifests.simulate.lookups import OfflineLookups

_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/(?P<version>[^/]+)(?:/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<resource>[^/]+)(?:/(?P<name>[^/]+))?/?"
).fullmatch
_TERM = re.compile(r"\s*(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([^()]*)\))?\s*(?:,|$)").match
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}


def answer(lookups: OfflineLookups, call: ApiCall) -> JSON:
    path, _, query = call.path.partition("?")
    parameters = dict(parse_qsl(query))
    match = _PATH(path)
    unanswerable = UnknownError(f"the answer to {call.method} {path}", "only a cluster can answer it: use admit audit")
    if call.method != "GET" or not match or parameters.keys() - {"labelSelector", "limit"}:
        raise unanswerable
    group, version, namespace, resource, name = map(unquote, match.groups(""))
    if not (kind := lookups.kind_of(group, resource)):
        hint = f"pass --cluster a file from: kubectl get {resource}.{group} -A -o yaml"
        raise UnknownError(f"the cluster's list of {resource}", hint)
    if name:
        if (found := lookups.get(Source(group, kind), namespace, name, version)) is None:
            raise CallFailed(f'{resource} "{name}" not found')
        return found
    items = lookups.objects(Source(group, kind, namespace), version)
    if selector := parameters.get("labelSelector"):
        matches = compile_selector(_parse_selector(selector))
        items = [item for item in items if matches(dig(item, ("metadata", "labels")) or {})]
    if (limit := parameters.get("limit", "")).isdecimal() and int(limit):
        items = items[: int(limit)]
    if (group, resource) in KIND_OF:
        # The items of a built-in kind's list do not say what they are.
        items = [{key: value for key, value in item.items() if key not in ("apiVersion", "kind")} for item in items]
    api_version = f"{group}/{version}".lstrip("/")
    return {"apiVersion": api_version, "kind": f"{kind}List", "metadata": {}, "items": list(items)}


def _parse_selector(text: str) -> list[Requirement]:
    requirements: list[Requirement] = []
    at = 0
    while at < len(text):
        if not (term := _TERM(text, at)):
            raise CallFailed("unable to parse the label selector")
        negated, key, sign, value, word, values = term.groups()
        operator = _OPERATORS.get(sign or word) or ("DoesNotExist" if negated else "Exists")
        listed = [value] if sign else [item.strip() for item in values.split(",")] if word else []
        requirements.append((key, operator, listed))
        at = term.end()
    return requirements
