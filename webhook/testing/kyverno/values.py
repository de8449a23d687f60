"""A test's values, which stand in for a cluster, and the requests that Kyverno's command line makes from them.

Such a request has no defaults and few fields, and values may change any part of it.
"""

import csv
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import ClassVar, cast

from msgspec import Struct, structs, to_builtins

from webhook.base.data import JSON, Object, Path, dig
from webhook.engine.lookups import ImageLookups, Lookups, Source
from webhook.engine.request import Request
from webhook.engine.rule import Scope
from webhook.engine.target import Target
from webhook.kube.kinds import split_api_version
from webhook.kyverno.autogen import PREFIXES
from webhook.kyverno.host import Host
from webhook.kyverno.variables.scalars import merged
from webhook.kyverno.variables.users import service_account
from webhook.testing.kyverno.formats import UserInfo, Values


def as_resources(values: Iterable[JSON]) -> list[Object]:
    """The resources as the command line reads them: all have a namespace, and of two alike the first counts."""
    found: dict[tuple[str, ...], Object] = {}
    for item in (item for value in values for item in _unwrapped(value)):
        if type(item) is dict and type(item.get("kind")) is str:
            resource = merged(item, {"metadata": {"namespace": dig(item, ("metadata", "namespace")) or "default"}})
            group = split_api_version(str(item.get("apiVersion", "")))[0]
            found.setdefault((group, *identity_of(resource)), resource)
    return list(found.values())


def _unwrapped(value: JSON) -> list[JSON]:
    """Unlike kubectl, the command line takes an object with `items` for a list only if its kind says so."""
    items = dig(value, ("items",))
    return items if type(items) is list and str(value.get("kind")).endswith("List") else [value]


def identity_of(resource: Object) -> tuple[str, str, str]:
    """The kind, the namespace and the name."""
    namespace, name = (str(dig(resource, ("metadata", key)) or "") for key in ("namespace", "name"))
    return str(resource.get("kind", "")), namespace, name


def _nested(values: Mapping[str, JSON]) -> Object:
    """Nested maps from keys that are dotted paths, in which double quotes protect a dot."""
    result: Object = {}
    for key in sorted(values):
        value = values[key]
        for step in reversed(next(csv.reader([key.replace("\n", " ").replace("\r", " ")], delimiter=".")) or [""]):
            value = {step: value}
        result = merged(result, value)
    return result


def _bindings(user: UserInfo) -> list[Object]:
    """Bindings that give a test's user its roles, so that `match` finds them as it does in a cluster."""
    roles = [("Role", *role.split(":", 1)) if ":" in role else ("Role", "", role) for role in user.roles]
    roles += [("ClusterRole", "", role) for role in user.cluster_roles]
    subjects = [{"kind": "User", "name": user.user_info.username}]
    return [
        {"metadata": {"namespace": namespace}, "roleRef": {"kind": kind, "name": name}, "subjects": subjects}
        for kind, namespace, name in roles
    ]


class _CaseLookups(Struct):
    """The values for one request of a test, and the only look-ups that rules make in a test."""

    variables: Object
    #: By the name of the rule, generated ones included.
    rule_values: Mapping[str, Object]
    #: The labels of the namespace that the resource was written with, even if values move it.
    namespace_labels: Object
    bindings: Sequence[Object]
    resource: JSON
    images: ImageLookups
    others: ClassVar = Lookups.others

    def now(self) -> float:
        return time.time()

    def namespace(self, name: str) -> Object:
        return {"metadata": {"name": name, "labels": self.namespace_labels}}

    def objects(self, source: Source) -> Sequence[Object]:
        return self.bindings if source.kind == "RoleBinding" else ()

    def parent(self, target: Target, namespace: str, name: str) -> JSON:
        """The command line tests a selector on the subresource's own object."""
        return self.resource


class TestValues(Host):
    """Runs rules as Kyverno's command line does. They can decide only the requests that `request` makes."""

    is_webhook = False

    def __init__(self, values: Values, user: UserInfo | None, images: ImageLookups | None = None) -> None:
        """With `images`, registries are asked, and an `imageRegistry` entry is read from one."""
        self._values, self._images, self.reads_image_data = values, images or ImageLookups(), images is not None
        self._labels: dict[str, Object] = {entry.name: dict(entry.labels) for entry in values.namespace_selector}
        self._labels |= {each.metadata.name: dict(each.metadata.labels) for each in values.namespaces}
        self._bindings = _bindings(user) if user else []
        self._user_info: Object = {}
        self._base: Object = {"request": {}}
        if user:
            info = to_builtins(user.user_info)
            roles = {"roles": user.roles, "clusterRoles": user.cluster_roles}
            request = {"userInfo": info, **{key: names for key, names in roles.items() if names}}
            self._base = {"request": request, **service_account(user.user_info.username)}
            # Someone who has roles and no name is still a user.
            self._user_info = {"username": "", **info} if self._bindings else info

    def request(self, policy: str, resource: Object) -> Request:
        """The request on which a policy, named without its namespace, decides a resource."""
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
        lookups = _CaseLookups(
            variables, rule_values, labels, self._bindings, old if new is None else new, self._images
        )
        target, fields = self._target(resource, operation), {"userInfo": self._user_info}
        namespace = name if kind == "Namespace" else namespace
        return Request(target, new, old, namespace, name, cast(Lookups, lookups), fields)

    def _target(self, resource: Object, operation: str) -> Target:
        api_version, kind = str(resource.get("apiVersion", "")), resource["kind"]
        for entry in self._values.subresources:
            child, parent = entry.subresource, entry.parent_resource
            if (child.group, child.version, child.kind) == (*split_api_version(api_version), kind):
                subresource = child.name.partition("/")[2]
                return Target(operation, parent.group, parent.version, parent.kind, parent.name, subresource)
        return Target.of(api_version, kind, operation)

    def settle_versions(self, scope: Scope, reads: Collection[Path]) -> Scope:
        """A test converts nothing, and has no result for a resource of another version than the rule names."""

        def applies(request: Request) -> bool:
            in_version = scope.version_for(request.target) == request.target.version
            return in_version and (not scope.applies or scope.applies(request))

        return structs.replace(scope, applies=applies)

    def variables(self, request: Request, rule: str) -> Object:
        lookups = cast(_CaseLookups, request.lookups)
        variables = lookups.variables
        if request.subject is not lookups.resource:  # An earlier rule has mutated it.
            variables = {**variables, "request": {**variables["request"], "object": request.object}}
        variables = self.element_variables(request, rule, variables)
        if not request.replayed:
            return variables
        old = {"object": request.object, "oldObject": request.old_object, "operation": request.target.operation}
        return {**variables, "request": {**variables["request"], **old}}

    def element_variables(self, request: Request, rule: str, variables: Object) -> Object:
        """A rule's values are applied again for each element, and can change it."""
        own = cast(_CaseLookups, request.lookups).rule_values.get(rule)
        return merged(variables, own) if own else variables

    def resource(self, request: Request, rule: str) -> Object | None:
        """Patterns see what a rule's values change in `request.object`."""
        changed = dig(self.variables(request, rule), ("request", "object"))
        return changed if request.object is not None and type(changed) is dict else request.object

    def tags(self, resource: JSON, key: str) -> Mapping[str, str]:
        """A test may hold an object that no API server would take. Kyverno sees no tags if one is not a string."""
        tags = super().tags(resource, key)
        return tags if all(text is None or type(text) is str for text in tags.values()) else {}

    def namespace_labels(self, request: Request, keys: set[str]) -> Mapping[str, str]:
        """Even the label with the namespace's name exists only if values give it."""
        return self.tags(request.lookups.namespace(request.namespace), "labels")
