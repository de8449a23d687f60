"""The admission request that an API server would send for a manifest."""

from collections.abc import Sequence
from typing import Final

from msgspec import structs

from webhook.base.data import Object, dig, find_unknown
from webhook.base.errors import InputError, Problem
from webhook.engine.target import Target
from webhook.kube.kinds import groups_of, split_api_version
from webhook.kube.schema.decode import SchemaProblem, is_usable
from webhook.manifests.manifest import Manifest
from webhook.manifests.simulate.conversion import event_in_group
from webhook.manifests.simulate.defaults import UID, with_defaults
from webhook.manifests.simulate.filling import section, text_of
from webhook.manifests.simulate.lookups import OfflineLookups
from webhook.manifests.simulate.supplied import Alongside, if_stored
from webhook.manifests.simulate.versions import DryRequest

OPERATIONS: Final = ("CREATE", "UPDATE", "DELETE")
_SERVICE_ACCOUNT: Final = "system:serviceaccount:"


class Scenario:
    """How the manifests reach the cluster, and who sends them.

    Without an `operation` it is what `kubectl apply` would do: an update where `old` has the object, else a create.
    `how_to_allow` tells the user, in the help for an unknown field or kind, how to have it accepted.
    """

    def __init__(
        self,
        lookups: OfflineLookups,
        *,
        operation: str = "",
        old: Sequence[Manifest] = (),
        user: str = "",
        groups: Sequence[str] = (),
        how_to_allow: str = "pass --allow-unknown",
    ) -> None:
        self.lookups = lookups
        self.operation = operation
        self.fields: Object = {"uid": UID, "dryRun": False}
        if user or groups:
            self.fields["userInfo"] = {"username": user, "groups": [*dict.fromkeys([*groups, *_groups_of(user)])]}
        #: The old objects by kind and name. Their namespaces depend on `lookups`, so `_old_of` sorts those out.
        self._old: dict[tuple[str, str], list[Manifest]] = {}
        for manifest in old:
            named = manifest.named
            self._old.setdefault((named["kind"], text_of(dig(named, ("metadata", "name")))), []).append(manifest)
        self._namesakes: dict[tuple[str, str], dict[tuple[str, ...], Manifest]] = {}
        self._how_to_allow = how_to_allow
        self._targets: dict[tuple[str, str, str], tuple[Target, Object]] = {}

    def beside(self, alongside: Alongside, namespace: str = "") -> "Scenario":
        """The same scenario for objects that are applied with others, and by default go to `namespace`."""
        lookups = self.lookups.beside(alongside, namespace)
        other = Scenario(lookups, operation=self.operation, how_to_allow=self._how_to_allow)
        other.fields, other._old = self.fields, self._old
        return other

    def request(
        self, manifest: Manifest, unknown: list[Problem] | None = None, old: Manifest | None = None
    ) -> DryRequest:
        """The request for a manifest. Raises `InputError` for an object that the API server could not decode.

        It would also refuse an unknown field, kind or version, but rules can run on the rest: those go to `unknown`.
        `old` is the stored object, if the caller knows it better than the scenario does.
        """
        if manifest.is_review:
            return self._reviewed(manifest)
        written = manifest.value
        self.lookups.subject = identity = self.lookups.identity(written)
        # An object with only `generateName` is always a new one.
        is_new = "generateName" in section(written, "metadata") and not identity[3]
        old = None if is_new else old or self._old_of(manifest)
        if old and identity[1] == "Event" and split_api_version(old.value["apiVersion"])[0] != identity[0]:
            old = structs.replace(old, value=event_in_group(old.value, identity[0]))
        operation = self.operation or ("UPDATE" if old else "CREATE")
        partial, before = manifest.partial, None
        if old and operation == "UPDATE":
            partial, before = partial or old.partial, self._admitted(old, identity[2], None, if_stored(old.value))
        stored = if_stored(written) if operation == "DELETE" else before
        value = self._admitted(manifest, identity[2], unknown, stored)
        if operation == "UPDATE" and not old:
            help = "pass --old a file that has an object of the same kind, namespace and name"
            raise InputError(manifest.problem((), "an update needs the old object", help))
        key = (written["apiVersion"], written["kind"], operation)
        if key not in self._targets:
            target = self.lookups.target(*key)
            self._targets[key] = target, self.fields | fields_of(target)
        target, fields = self._targets[key]
        name = text_of(dig(value, ("metadata", "name")))
        namespace = name if target.is_namespace else identity[2]
        objects = (None, value) if operation == "DELETE" else (value, before)
        # A default may come from a template among the other objects.
        partial = partial or bool(self.lookups.unknowns and find_unknown([*objects]))
        return DryRequest(target, objects, namespace, name, self.lookups, fields, partial)

    def _old_of(self, manifest: Manifest) -> Manifest | None:
        if not self._old:
            return None
        identity = self.lookups.identity(manifest.named)
        key = identity[1], identity[3]
        if key not in self._namesakes:
            self._namesakes[key] = {self.lookups.identity(each.named): each for each in self._old.get(key, ())}
        namesakes, (group, kind, *place) = self._namesakes[key], identity
        if identity in namesakes or kind != "Event":
            return namesakes.get(identity)
        found = (namesakes.get((other, kind, *place)) for other in groups_of(group, "events"))
        return next(filter(None, found), None)

    def _admitted(
        self, manifest: Manifest, namespace: str, unknown: list[Problem] | None, stored: Object | None
    ) -> Object:
        """A manifest's object as it reaches a validating webhook."""
        if manifest.form == "describe":
            # It was read from a cluster, so it has its defaults.
            return manifest.value
        found: list[SchemaProblem] = []
        value = with_defaults(manifest.value, self.lookups, namespace, found, stored)
        problems = []
        for each in found:
            allow = f"{self._how_to_allow} if your cluster has it" if each.may_be_served else ""
            help = ", or ".join(filter(None, [each.help, allow]))
            problems.append(manifest.problem(each.path, each.message, help, key=each.unknown_name))
        if found and not is_usable(found):
            raise InputError(*problems)
        if unknown is not None:
            unknown += problems
        if type(metadata := value.get("metadata")) is dict:
            if placed := namespace or self.lookups.place(manifest.value, split_api_version(value["apiVersion"])[0]):
                metadata["namespace"] = placed
            else:
                metadata.pop("namespace", None)
        return value

    def _reviewed(self, manifest: Manifest) -> DryRequest:
        """The request in a manifest that is itself an AdmissionReview."""
        from webhook.engine.review import MalformedReview, read_request  # Its models are slow to make.

        fields = section(manifest.value, "request")
        operation = fields.get("operation")
        if type(operation) is str and operation not in (*OPERATIONS, "CONNECT"):
            help = "expected CREATE, UPDATE, DELETE or CONNECT"
            raise InputError(manifest.problem(("request", "operation"), "unknown operation", help))
        needed = "oldObject" if operation == "DELETE" else "object"
        if fields and (manifest.partial or not section(fields, needed)):
            raise InputError(manifest.problem(("request", needed), f"this review needs a whole {needed}"))
        try:
            review = read_request(fields | {"uid": UID})
        except MalformedReview as error:
            raise InputError(manifest.problem(("request",), f"not a usable admission request: {error}")) from None
        if any(fields.get(key) and not section(fields, key) for key in ("object", "oldObject")):
            raise InputError(manifest.problem(("request",), "not a usable admission request: an object must be a map"))
        objects = section(fields, "object") or None, section(fields, "oldObject") or None
        target = review.target()
        self.lookups.subject = (target.group, target.kind, review.namespace, review.name)
        target = structs.replace(target, preferred=self.lookups.target(target.api_version, target.kind).preferred)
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


def _groups_of(user: str) -> list[str]:
    """The groups that the API server adds by itself."""
    if user.startswith(_SERVICE_ACCOUNT):
        namespace = user.removeprefix(_SERVICE_ACCOUNT).partition(":")[0]
        return ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"]
    return ["system:unauthenticated" if user == "system:anonymous" else "system:authenticated"]
