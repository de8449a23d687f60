"""The request that Kyverno's command line makes of a resource, which differs from an API server's.

It has no defaults and few fields, and values may change any part of it.
"""

import csv
from collections.abc import Iterable, Mapping

from msgspec import to_builtins

from webhook.base.data import JSON, Object, dig
from webhook.engine.request import Request, Target
from webhook.kube.kinds import split_api_version
from webhook.kyverno.autogen import PREFIXES
from webhook.kyverno.test_values import TestValues, merged
from webhook.kyverno.users import service_account
from webhook.testing.kyverno.formats import UserInfo, Values


def as_resources(documents: Iterable[JSON]) -> list[Object]:
    """Each in a namespace, even if its kind has none. Of two with the same identity, the first."""
    found: dict[tuple[str, ...], Object] = {}
    for value in documents:
        items = dig(value, ("items",)) if str(dig(value, ("kind",))).endswith("List") else None
        for item in items if type(items) is list else [value]:
            if type(item) is dict and type(item.get("kind")) is str:
                resource = merged(item, {"metadata": {"namespace": dig(item, ("metadata", "namespace")) or "default"}})
                group = split_api_version(str(item.get("apiVersion", "")))[0]
                found.setdefault((group, *identity_of(resource)), resource)
    return list(found.values())


def identity_of(resource: Object) -> tuple[str, str, str]:
    """The kind, the namespace and the name."""
    namespace, name = (str(dig(resource, ("metadata", key)) or "") for key in ("namespace", "name"))
    return str(resource.get("kind", "")), namespace, name


def _nested(values: Mapping[str, JSON]) -> Object:
    """From keys that are dotted paths, in which double quotes protect a dot."""
    result: Object = {}
    for key in sorted(values):
        value = values[key]
        for step in reversed(next(csv.reader([key.replace("\n", " ").replace("\r", " ")], delimiter=".")) or [""]):
            value = {step: value}
        result = merged(result, value)
    return result


class Requests:
    def __init__(self, values: Values, user: UserInfo | None) -> None:
        self._values = values
        self._labels: dict[str, Object] = {entry.name: dict(entry.labels) for entry in values.namespace_selector}
        self._labels |= {each.metadata.name: dict(each.metadata.labels) for each in values.namespaces}
        self._user: Object = {}
        self._base: Object = {"request": {}}
        if user:
            fields = {"userInfo": to_builtins(user.user_info), "roles": user.roles, "clusterRoles": user.cluster_roles}
            self._user = {key: value for key, value in fields.items() if value}
            self._base = {"request": {"userInfo": {}, **self._user}, **service_account(user.user_info.username)}

    def make(self, policy: str, resource: Object) -> Request:
        """`policy` is a name without a namespace."""
        _, namespace, name = identity_of(resource)
        given, labels = dict(self._values.global_values), self._labels.get(namespace, {})
        rule_values: dict[str, Object] = {}
        for entry in self._values.policies:
            if entry.name == policy:
                for each in entry.resources:
                    given.update(each.values if each.name == name else {})
                for rule in entry.rules:
                    firsts = {key: items[0] for key, items in rule.foreach_values.items() if items}
                    # The first entry for a rule is the only one, and it serves the generated rules too.
                    for prefix in ("", *PREFIXES):
                        rule_values.setdefault(prefix + rule.name, _nested({**rule.values, **firsts}))
        operation = given.get("request.operation")
        operation = operation if operation in ("UPDATE", "DELETE") else "CREATE"
        sides = {"CREATE": ["object"], "UPDATE": ["object", "oldObject"], "DELETE": ["oldObject"]}[operation]
        request = {**dict.fromkeys(sides, resource), "namespace": namespace, "operation": operation}
        variables = merged(merged(self._base, {"request": request}), _nested(given))
        new, old = (dig(variables, ("request", side)) if side in sides else None for side in ("object", "oldObject"))
        new, old = (side if side is None or type(side) is dict else {} for side in (new, old))
        kind, namespace, name = identity_of(new or old or {})
        lookups = TestValues(variables, rule_values, labels, self._user)
        target, fields = self._target(resource, operation), {"userInfo": self._user.get("userInfo", {})}
        return Request(target, new, old, name if kind == "Namespace" else namespace, name, lookups, fields)

    def _target(self, resource: Object, operation: str) -> Target:
        api_version, kind = str(resource.get("apiVersion", "")), resource["kind"]
        for entry in self._values.subresources:
            child, parent = entry.subresource, entry.parent_resource
            if (child.group, child.version, child.kind) == (*split_api_version(api_version), kind):
                subresource = child.name.partition("/")[2]
                return Target(operation, parent.group, parent.version, parent.kind, parent.name, subresource)
        return Target.of(api_version, kind, operation)
