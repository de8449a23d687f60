"""From the body of an AdmissionReview to the engine's request, decoding no more than its rules read."""

import re
from collections.abc import Callable
from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta, Raw, Struct, json

from webhook.data import JSON, Object
from webhook.engine.policy_set import Plan, PolicySet
from webhook.engine.pruning import pruned_decoder
from webhook.engine.request import Request, Target
from webhook.engine.world import World

_NULL: Final = Raw(b"null")
_MAX_ROUTES: Final = 4096
_decode: Final = json.Decoder().decode


class Malformed(Exception):
    """The body is not an AdmissionReview. The message quotes nothing from it but keys."""


class _Kind(Struct, frozen=True, gc=False):
    version: str
    kind: str
    group: str = ""


class _Resource(Struct, frozen=True, gc=False):
    version: str
    resource: str
    group: str = ""


class Envelope(Struct, rename="camel", gc=False):
    """An AdmissionRequest, with its large and its rarely read parts left as bytes."""

    uid: Annotated[str, Meta(min_length=1, max_length=1024)]
    kind: _Kind
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    resource: _Resource | None = None
    sub_resource: str = ""
    request_kind: Raw = _NULL
    request_resource: Raw = _NULL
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


class Route(Struct):
    target: Target
    plan: Plan
    decode: Callable[[Raw], JSON]


class Router:
    """Finds the rules, and the decoder that suits them, for each kind of review."""

    def __init__(self, policies: PolicySet) -> None:
        self.policies = PolicySet([rule for rule in policies.rules if rule.admission], policies.exemptions)
        #: Whether any rule could deny anything.
        self.can_deny = any(rule.action == "Deny" or rule.action_for for rule in self.policies.rules)
        self._routes: dict[object, Route] = {}

    def route(self, envelope: Envelope) -> Route:
        key = (envelope.operation, envelope.kind, envelope.resource, envelope.sub_resource)
        route = self._routes.get(key)
        if route is None:
            if len(self._routes) >= _MAX_ROUTES:
                self._routes.clear()
            kind = envelope.kind
            if envelope.resource:
                parts = msgspec.to_builtins((kind, envelope.resource))
                target = Target.of_review(envelope.operation, parts[0], parts[1], envelope.sub_resource)
            else:
                target = Target.of(f"{kind.group}/{kind.version}", kind.kind, envelope.operation, envelope.sub_resource)
            plan = self.policies.plan(target)
            route = self._routes[key] = Route(target, plan, pruned_decoder(plan.reads()).decode)
        return route


class Review(Request):
    """A request whose old object and minor fields are decoded when a rule first asks."""

    __slots__ = ("_decode", "_envelope")

    def __init__(self, envelope: Envelope, route: Route, world: World, budget: int) -> None:
        self._envelope, self._decode = envelope, route.decode
        self.budget = self.steps = budget
        self.target = route.target
        self.namespace, self.name = envelope.namespace, envelope.name
        self.world = world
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
                "requestResource": _decode(envelope.request_resource),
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
