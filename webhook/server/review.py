"""From the body of an AdmissionReview to the engine's request, decoding no more than its rules read."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Final, Literal, TypeAlias

import msgspec
from msgspec import Meta, Raw, Struct, json, structs

from webhook.base.data import JSON, Object
from webhook.base.errors import ClusterError
from webhook.engine.lookups import Lookups
from webhook.engine.policy_set import Plan, PolicySet
from webhook.engine.pruning import pruned_decoder
from webhook.engine.request import Request, Target, own_name
from webhook.engine.rule import PREFERRED
from webhook.server.routes import PATH, plan_for

if TYPE_CHECKING:
    from webhook.cluster.served import ServedKinds

_NULL: Final = Raw(b"null")
_MAX_ROUTES: Final = 4096
#: Bounded, since routes are cached under these.
_Name: TypeAlias = Annotated[str, Meta(max_length=253)]
_decode: Final = json.Decoder().decode


class Malformed(Exception):
    """The body is not an AdmissionReview. The message quotes nothing from it but keys."""


class _Kind(Struct, frozen=True, gc=False):
    version: _Name
    kind: _Name
    group: _Name = ""


class _Resource(Struct, frozen=True, gc=False):
    version: _Name
    resource: _Name
    group: _Name = ""


class Envelope(Struct, rename="camel", gc=False):
    """An AdmissionRequest, with its large and its rarely read parts left as bytes."""

    uid: Annotated[str, Meta(min_length=1, max_length=1024)]
    kind: _Kind
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    resource: _Resource | None = None
    sub_resource: _Name = ""
    request_kind: Raw = _NULL
    request_resource: _Resource | None = None
    request_sub_resource: str | None = None
    name: str = ""
    namespace: str = ""
    user_info: Raw = _NULL
    object: Raw = _NULL
    old_object: Raw = _NULL
    dry_run: bool | None = False
    options: Raw = _NULL


class _Body(Struct, rename="camel", gc=False):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: Envelope


_decode_body: Final = json.Decoder(_Body).decode


def open_envelope(body: bytes) -> Envelope:
    """Raises `Malformed`, or `RecursionError` for JSON nested too deeply."""
    try:
        return _decode_body(body).request
    except msgspec.DecodeError as error:
        raise Malformed(str(error)[:300]) from None


def find_uid(start: bytes) -> str | None:
    """The uid of a review that cannot be decoded, from its first bytes, where the API server puts it."""
    match = re.search(rb'"request"\s*:\s*\{\s*"uid"\s*:\s*"([\w.:-]{1,128})"', start[:1024])
    return match[1].decode() if match else None


class Undiscovered(Exception):
    """A rule reads the version that the cluster prefers, which discovery has yet to tell."""


class Route(Struct):
    target: Target
    plan: Plan
    decode: Callable[[Raw], JSON]
    #: Some rule reads the version that the cluster prefers, so the route lasts only while that stays the same.
    follows_cluster: bool


class Router:
    """Finds the rules, and the decoder that suits them, for each kind of review."""

    def __init__(self, policies: PolicySet, served: "ServedKinds | None" = None) -> None:
        self.policies = PolicySet([rule for rule in policies.rules if rule.admission], policies.exceptions)
        #: Whether any rule could deny anything.
        self.can_deny = any(rule.action == "Deny" or rule.action_for for rule in self.policies.rules)
        self._served = served
        self._routes: dict[object, Route] = {}

    def route(self, envelope: Envelope, path: str = PATH, may_wait: bool = True) -> Route:
        """Where `may_wait`, raises `Undiscovered` rather than go by what may be out of date."""
        key = (envelope.operation, envelope.kind, envelope.resource, envelope.sub_resource)
        full_key = key if path == PATH else (key, path, envelope.request_resource)
        route = self._routes.get(full_key)
        if route is None:
            if len(self._routes) >= _MAX_ROUTES:
                self._routes.clear()
            route = self._routes[full_key] = self._build(envelope, path, "")
        if route.follows_cluster and self._served:
            target = route.target
            if may_wait and not self._served.knows(target):
                raise Undiscovered
            if (preferred := self._served.preferred.get((target.group, target.resource), "")) != target.preferred:
                route = self._routes[full_key] = self._build(envelope, path, preferred)
        return route

    async def find(self, envelope: Envelope, path: str) -> Route:
        """`route`, after reading discovery if need be. If that fails, an earlier answer stands, or it raises."""
        try:
            return self.route(envelope, path)
        except Undiscovered:
            assert self._served
            try:
                await self._served.refresh()
            except ClusterError:
                if not self.route(envelope, path, may_wait=False).target.preferred:
                    raise
            return self.route(envelope, path, may_wait=False)

    def _build(self, envelope: Envelope, path: str, preferred: str) -> Route:
        kind = envelope.kind
        if envelope.resource:
            parts = msgspec.to_builtins((kind, envelope.resource))
            target = Target.of_review(envelope.operation, parts[0], parts[1], envelope.sub_resource)
        else:
            target = Target.of(f"{kind.group}/{kind.version}", kind.kind, envelope.operation, envelope.sub_resource)
        target = sent = structs.replace(target, preferred=preferred)
        if original := envelope.request_resource:
            sent = structs.replace(target, group=original.group, version=original.version)
        plan = plan_for(self.policies, path, target, sent)
        follows_cluster = any(
            each.version == PREFERRED and structs.replace(each, subresource="*").matches(target)
            for rule in self.policies.plan(target).rules
            for each in rule.scope.kinds
        )
        return Route(target, plan, pruned_decoder(plan.reads()).decode, follows_cluster)


class Review(Request):
    """A request whose old object and minor fields are decoded when a rule first asks."""

    __slots__ = ("_decode", "_envelope")

    def __init__(self, envelope: Envelope, route: Route, lookups: Lookups, budget: int) -> None:
        self._envelope, self._decode = envelope, route.decode
        self.budget = self.steps = budget
        self.target = route.target
        self.namespace, self.name = envelope.namespace, envelope.name
        self.lookups = lookups
        self.partial = False
        self.compared = envelope.operation == "UPDATE"
        self.memo = {}
        deleting = envelope.operation == "DELETE"
        try:
            self.subject = route.decode(envelope.old_object if deleting else envelope.object)
        except msgspec.DecodeError as error:
            raise Malformed(str(error)[:300]) from None
        if type(self.subject) is not dict and envelope.operation != "CONNECT":
            raise Malformed(
                f"a {envelope.operation} needs a map in `$.request.{'oldObject' if deleting else 'object'}`"
            )
        self.object = None if deleting else self.subject
        if not self.namespace and route.target.is_namespace:
            self.namespace = own_name(self.subject)

    @property
    def old_object(self) -> JSON:  # type: ignore[override]
        if "oldObject" not in self.memo:
            self.memo["oldObject"] = self._decode(self._envelope.old_object)
        return self.memo["oldObject"]

    @property
    def fields(self) -> Object:  # type: ignore[override]
        fields: Object | None = self.memo.get("fields")
        if fields is None:
            envelope = self._envelope
            parts = {
                "uid": envelope.uid,
                "kind": msgspec.to_builtins(envelope.kind),
                "requestKind": _decode(envelope.request_kind),
                "requestResource": msgspec.to_builtins(envelope.request_resource),
                "requestSubResource": envelope.request_sub_resource,
                "userInfo": _decode(envelope.user_info),
                "dryRun": envelope.dry_run,
                "options": _decode(envelope.options),
            }
            fields = self.memo["fields"] = {key: value for key, value in parts.items() if value is not None}
        return fields

    def whole_objects(self) -> tuple[JSON, JSON]:
        return _decode(self._envelope.object), _decode(self._envelope.old_object)


class _User(Struct, gc=False):
    username: str = ""


_decode_user: Final = json.Decoder(_User).decode


def username(envelope: Envelope) -> str:
    try:
        return _decode_user(envelope.user_info).username
    except msgspec.DecodeError:
        return ""
