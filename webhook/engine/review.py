"""The AdmissionReview: reading its request, making the engine's `Request` from that, and writing its response."""

from collections.abc import Callable
from typing import Annotated, Any, Final, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct, json

from webhook.base.data import JSON, Object
from webhook.engine.lookups import Lookups
from webhook.engine.request import Request
from webhook.engine.target import Operation, Target
from webhook.kube.kinds import KIND_OF

_T = TypeVar("_T")
_NULL: Final = Raw(b"null")
#: Bounded, since the server keeps its routes under these names.
_Name: TypeAlias = Annotated[str, Meta(max_length=253)]


class MalformedReview(Exception):
    """The input is not an AdmissionReview. The message quotes nothing from it but keys."""


class GroupVersionKind(Struct, frozen=True, gc=False):
    version: _Name
    kind: _Name
    group: _Name = ""


class GroupVersionResource(Struct, frozen=True, gc=False):
    version: _Name
    resource: _Name
    group: _Name = ""


class _UserInfo(Struct, gc=False):
    username: str = ""


class AdmissionRequest(Struct, rename="camel", gc=False):
    """The `request` of a review. Its large and its rarely read parts stay JSON text until something asks for them."""

    uid: Annotated[str, Meta(min_length=1, max_length=1024)]
    kind: GroupVersionKind
    operation: Operation
    resource: GroupVersionResource | None = None
    sub_resource: _Name = ""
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

    def target(self) -> Target:
        kind, resource = self.kind, self.resource
        if resource is None:
            return Target.of(f"{kind.group}/{kind.version}", kind.kind, self.operation, self.sub_resource)
        parent = kind.kind
        if self.sub_resource:
            parent = KIND_OF.get((resource.group, resource.resource), parent if kind.group == resource.group else "")
        return Target(self.operation, resource.group, resource.version, parent, resource.resource, self.sub_resource)

    def sent_resource(self) -> GroupVersionResource | None:
        """The resource that the client wrote to, before any conversion. Raises `MalformedReview`."""
        return _read(_decode_resource, self.request_resource)

    def objects(self) -> tuple[JSON, JSON]:
        """The whole new and old object."""
        return json.decode(self.object), json.decode(self.old_object)

    def username(self) -> str:
        try:
            return _decode_user(self.user_info).username
        except msgspec.DecodeError:
            return ""


class Status(Struct, gc=False, omit_defaults=True, kw_only=True):
    code: int
    reason: str = ""
    message: str


class AdmissionResponse(Struct, rename="camel", gc=False, omit_defaults=True):
    uid: str
    allowed: bool
    status: Status | None = None
    warnings: list[str] | None = None
    audit_annotations: dict[str, str] | None = None
    patch_type: Literal["JSONPatch"] | None = None
    #: In base64.
    patch: str | None = None

    def encode(self) -> bytes:
        """The AdmissionReview that carries this response."""
        return b'{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":%b}' % _encode(self)


class _AdmissionReview(Struct, rename="camel", gc=False):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: AdmissionRequest


_decode_review: Final = json.Decoder(_AdmissionReview).decode
_decode_resource: Final = json.Decoder(GroupVersionResource | None).decode
_decode_user: Final = json.Decoder(_UserInfo).decode
_encode: Final = json.Encoder().encode


def read_review(body: bytes) -> AdmissionRequest:
    """The request in the body of a review. Raises `MalformedReview`, or `RecursionError` for JSON nested too deeply."""
    return _read(_decode_review, body).request


def read_request(request: JSON) -> AdmissionRequest:
    """The `request` of a review that was read from a file, and has no unknowns. Raises `MalformedReview`."""
    return _read(json.Decoder(AdmissionRequest).decode, _encode(request))


def _read(decode: Callable[[Any], _T], text: bytes | Raw) -> _T:
    try:
        return decode(text)
    except msgspec.DecodeError as error:
        raise MalformedReview(str(error)[:300]) from None


#: How to get each of `Request.fields`.
_FIELDS: Final[dict[str, Callable[[AdmissionRequest], JSON]]] = {
    "uid": lambda review: review.uid,
    "kind": lambda review: msgspec.to_builtins(review.kind),
    "requestKind": lambda review: json.decode(review.request_kind),
    "requestResource": lambda review: json.decode(review.request_resource),
    "requestSubResource": lambda review: review.request_sub_resource,
    "userInfo": lambda review: json.decode(review.user_info),
    "dryRun": lambda review: review.dry_run,
    "options": lambda review: json.decode(review.options),
}


class LiveRequest(Request):
    """The request in a review that the server received. Its old object and `fields` are decoded on first use."""

    __slots__ = ("_decode", "_review")

    def __init__(
        self, review: AdmissionRequest, target: Target, decode: Callable[[Raw], JSON], lookups: Lookups, budget: int
    ) -> None:
        """`decode` may leave out of an object what no rule reads. Raises `MalformedReview`."""
        self._review, self._decode = review, decode
        deleting = review.operation == "DELETE"
        subject = _read(decode, review.old_object if deleting else review.object)
        if type(subject) is not dict and review.operation != "CONNECT":
            key = "oldObject" if deleting else "object"
            raise MalformedReview(f"a {review.operation} needs a map in `$.request.{key}`")
        new, old = (None, subject) if deleting else (subject, None)
        Request.__init__(self, target, new, old, review.namespace, review.name, lookups, None, False, budget)

    @property
    def old_object(self) -> Object | None:
        if self._old_object is None:
            self._old_object = self._decode(self._review.old_object)
        return self._old_object

    @property
    def fields(self) -> Object:
        return {key: value for key in _FIELDS if (value := self.field(key)) is not None}

    def field(self, key: str) -> JSON:
        if key not in self._fields:
            self._fields[key] = _FIELDS[key](self._review)
        return self._fields[key]

    def whole_objects(self) -> tuple[JSON, JSON]:
        return self._review.objects()
