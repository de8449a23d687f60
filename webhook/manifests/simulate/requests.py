"""The admission request that an API server would send for a manifest."""

from collections.abc import Sequence
from typing import Final

import msgspec
from msgspec import Struct, structs

from webhook.base.data import JSON, Object, dig, find_unknown
from webhook.base.errors import InputError, Problem
from webhook.engine.request import Target
from webhook.kube.kinds import split_api_version
from webhook.kube.schema.decode import Flaw
from webhook.manifests.manifest import Manifest
from webhook.manifests.simulate.defaults import UID, with_defaults
from webhook.manifests.simulate.filling import section
from webhook.manifests.simulate.lookups import OfflineLookups, if_stored
from webhook.manifests.simulate.versions import DryRequest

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
        lookups: OfflineLookups,
        *,
        operation: str = "",
        old: Sequence[Manifest] = (),
        user: str = "",
        groups: Sequence[str] = (),
    ) -> None:
        self.lookups = lookups
        self.operation = operation
        self.fields: Object = {"uid": UID, "dryRun": False}
        if user or groups:
            self.fields["userInfo"] = {"username": user, "groups": [*dict.fromkeys([*groups, *_groups_of(user)])]}
        self._old = {self._identity(manifest.value): manifest for manifest in old}
        self._targets: dict[tuple[str, str, str], tuple[Target, Object]] = {}

    def request(self, manifest: Manifest, unknown: list[Problem] | None = None) -> DryRequest:
        """Raises `InputError` for an object that the API server could not decode.

        It would also refuse an unknown field, kind or version, but the rest can be judged: those go to `unknown`.
        """
        if manifest.is_review:
            return self._reviewed(manifest)
        written = manifest.value
        self.lookups.subject = identity = self._identity(written)
        # An object with only `generateName` is always a new one.
        old = self._old.get(identity) if "generateName" not in section(written, "metadata") or identity[3] else None
        operation = self.operation or ("UPDATE" if old else "CREATE")
        partial, before = manifest.partial, None
        if old and operation == "UPDATE":
            partial, before = partial or old.partial, self._admitted(old, None, if_stored(old.value))
        value = self._admitted(manifest, unknown, if_stored(written) if operation == "DELETE" else before)
        if operation == "UPDATE" and not old:
            help = "pass --old a file that has an object of the same kind, namespace and name"
            raise InputError(manifest.problem((), "an update needs the old object", help))
        key = (written["apiVersion"], written["kind"], operation)
        if key not in self._targets:
            target = self.lookups.target(*key)
            self._targets[key] = target, self.fields | fields_of(target)
        target, fields = self._targets[key]
        name = _text(dig(value, ("metadata", "name")))
        namespace = name if target.is_namespace else identity[2]
        objects = (None, value) if operation == "DELETE" else (value, before)
        # A default may come from a template among the other objects.
        partial = partial or (self.lookups.has_holes and find_unknown([*objects]) is not None)
        return DryRequest(target, objects, namespace, name, self.lookups, fields, partial)

    def _identity(self, value: Object) -> tuple[str, str, str, str]:
        group = split_api_version(value["apiVersion"])[0]
        return group, value["kind"], _text(self.lookups.place(value, group)), _text(dig(value, ("metadata", "name")))

    def _admitted(self, manifest: Manifest, unknown: list[Problem] | None, stored: Object | None) -> Object:
        if manifest.form == "describe":
            # It was read from a cluster, so it has its defaults.
            return manifest.value
        namespace = self.lookups.place(manifest.value, split_api_version(manifest.value["apiVersion"])[0])
        flaws: list[Flaw] = []
        value = with_defaults(manifest.value, self.lookups, _text(namespace), flaws, stored)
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

    def _reviewed(self, manifest: Manifest) -> DryRequest:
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
        self.lookups.subject = (target.group, target.kind, review.namespace, review.name)
        target = structs.replace(target, preferred=self.lookups.target(target.api_version, target.kind).preferred)
        objects = review.object, review.old_object
        return DryRequest(target, objects, review.namespace, review.name, self.lookups, self.fields | fields)


def fields_of(target: Target, kind: Object | None = None) -> Object:
    """The fields of an AdmissionRequest that say what was sent. `kind` is for a subresource with a kind of its own."""
    group_version = {"group": target.group, "version": target.version}
    kind = kind or {**group_version, "kind": target.kind}
    options = {"apiVersion": "meta.k8s.io/v1", "kind": f"{target.operation.title()}Options"}
    return {
        "kind": kind,
        "requestKind": kind,
        "requestResource": {**group_version, "resource": target.resource},
        **({"requestSubResource": target.subresource} if target.subresource else {}),
        **({} if target.operation == "CONNECT" else {"options": options}),
    }


def _text(value: JSON) -> str:
    return value if type(value) is str else ""


def _groups_of(user: str) -> list[str]:
    """The groups that the API server adds by itself."""
    if user.startswith(_SERVICE_ACCOUNT):
        namespace = user.removeprefix(_SERVICE_ACCOUNT).partition(":")[0]
        return ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"]
    return ["system:unauthenticated" if user == "system:anonymous" else "system:authenticated"]
