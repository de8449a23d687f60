"""The admission request that an API server would send for a manifest."""

from collections.abc import Sequence
from typing import Final

import msgspec
from msgspec import Struct

from webhook.data import JSON, Object, dig
from webhook.engine.request import Request, Target
from webhook.errors import InputError, Problem
from webhook.kube.kinds import split_api_version
from webhook.manifests.defaults import UID, with_defaults
from webhook.manifests.manifest import Manifest
from webhook.manifests.shapes import Flaw
from webhook.manifests.world import OfflineWorld

OPERATIONS: Final = ("CREATE", "UPDATE", "DELETE")
_SERVICE_ACCOUNT: Final = "system:serviceaccount:"


class _Kind(Struct):
    group: str
    version: str
    kind: str


class _Resource(Struct):
    group: str
    version: str
    resource: str


class _Review(Struct, rename="camel"):
    """What an AdmissionRequest must hold to be judged."""

    operation: str
    kind: _Kind
    resource: _Resource
    sub_resource: str = ""
    namespace: str = ""
    name: str = ""
    object: Object | None = None
    old_object: Object | None = None


class Scenario:
    """How the manifests reach the cluster, and who sends them.

    Without an `operation` it is what `kubectl apply` would do: an update where `old` has the object, else a create.
    """

    def __init__(
        self,
        world: OfflineWorld,
        *,
        operation: str = "",
        old: Sequence[Manifest] = (),
        user: str = "",
        groups: Sequence[str] = (),
    ) -> None:
        self.world = world
        self.operation = operation
        self.fields: Object = {"uid": UID, "dryRun": False}
        if user or groups:
            self.fields["userInfo"] = {"username": user, "groups": [*dict.fromkeys([*groups, *_groups_of(user)])]}
        self._old = {self._identity(manifest.value): manifest for manifest in old}
        self._targets: dict[tuple[str, str, str], Target] = {}

    def request(self, manifest: Manifest, unknown: list[Problem] | None = None) -> Request:
        """Raises `InputError` for an object that the API server could not decode.

        It would also refuse an unknown field, kind or version, but the rest can be judged: those go to `unknown`.
        """
        if manifest.is_review:
            return self._reviewed(manifest)
        written = manifest.value
        self.world.subject = identity = self._identity(written)
        value = self._admitted(manifest, unknown)
        old = self._old.get(identity)
        operation = self.operation or ("UPDATE" if old else "CREATE")
        if operation == "UPDATE" and not old:
            help = "pass --old a file that has an object of the same kind, namespace and name"
            raise InputError(manifest.problem((), "an update needs the old object", help))
        key = (written["apiVersion"], written["kind"], operation)
        target = self._targets.get(key) or self._targets.setdefault(key, Target.of(*key))
        name = _text(dig(value, ("metadata", "name")))
        namespace = name if identity[:2] == ("", "Namespace") else identity[2]
        objects: tuple[Object | None, Object | None] = (None, value) if operation == "DELETE" else (value, None)
        partial = manifest.partial
        if old and operation == "UPDATE":
            objects, partial = (value, self._admitted(old, None)), partial or old.partial
        return Request(target, *objects, namespace, name, self.world, self.fields, partial)

    def _identity(self, value: Object) -> tuple[str, str, str, str]:
        group = split_api_version(value["apiVersion"])[0]
        return group, value["kind"], _text(self.world.place(value, group)), _text(dig(value, ("metadata", "name")))

    def _admitted(self, manifest: Manifest, unknown: list[Problem] | None) -> Object:
        if manifest.form == "describe":
            # It was read from a cluster, so it has its defaults.
            return manifest.value
        namespace = self.world.place(manifest.value, split_api_version(manifest.value["apiVersion"])[0])
        flaws: list[Flaw] = []
        value = with_defaults(manifest.value, self.world, _text(namespace), flaws)
        if flaws:
            problems = [manifest.problem(flaw.path, flaw.message, flaw.help, key=flaw.unknown) for flaw in flaws]
            if not all(flaw.unknown for flaw in flaws):
                raise InputError(*problems)
            if unknown is not None:
                unknown += problems
        if type(metadata := value.get("metadata")) is dict:
            if namespace:
                metadata["namespace"] = namespace
            else:
                metadata.pop("namespace", None)
        return value

    def _reviewed(self, manifest: Manifest) -> Request:
        fields = manifest.value.get("request")
        try:
            review = msgspec.convert(fields, _Review)
        except msgspec.ValidationError as error:
            raise InputError(manifest.problem(("request",), f"not a usable admission request: {error}")) from None
        assert fields is not None
        if review.operation not in (*OPERATIONS, "CONNECT"):
            help = "expected CREATE, UPDATE, DELETE or CONNECT"
            raise InputError(manifest.problem(("request", "operation"), "unknown operation", help))
        needed = "oldObject" if review.operation == "DELETE" else "object"
        if not fields.get(needed) or manifest.partial:
            raise InputError(manifest.problem(("request", needed), f"this review needs a whole {needed}"))
        target = Target.of_review(review.operation, fields["kind"], fields["resource"], review.sub_resource)
        self.world.subject = (target.group, target.kind, review.namespace, review.name)
        fields = self.fields | fields
        return Request(target, review.object, review.old_object, review.namespace, review.name, self.world, fields)


def _text(value: JSON) -> str:
    return value if type(value) is str else ""


def _groups_of(user: str) -> list[str]:
    """The groups that the API server adds by itself."""
    if user.startswith(_SERVICE_ACCOUNT):
        namespace = user.removeprefix(_SERVICE_ACCOUNT).partition(":")[0]
        return ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"]
    return ["system:unauthenticated" if user == "system:anonymous" else "system:authenticated"]
