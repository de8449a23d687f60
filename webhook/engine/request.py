"""One admission request, whether an API server sent it or a dry run made it up."""

from __future__ import annotations

from typing import Any, Final

from webhook.base.data import JSON, Object, Path, Unknown, dig, find_unknown
from webhook.engine.lookups import CallFailed, Lookups, UnknownError
from webhook.engine.target import Target
from webhook.expr.budget import FULL_BUDGET, Context
from webhook.kube.prediction import Prediction
from webhook.kube.subresources import WHOLE_OBJECT
from webhook.kube.workloads import CONTAINER_LISTS

_ARGUMENTS: Final = ("target", "object", "old_object", "namespace", "name", "lookups", "fields", "partial", "budget")


class Request(Context):
    """One admission request, and what rules have worked out about it so far.

    `object` is None on DELETE, and `old_object` is None unless the operation is UPDATE or DELETE.
    `partial` says that the objects have unknowns (see `webhook.base.data.Unknown`).
    """

    __slots__ = (
        "_fields",
        "_old_object",
        "budget",
        "compared",
        "containers",
        "lookups",
        "made_from",
        "memo",
        "name",
        "namespace",
        "object",
        "partial",
        "pod",
        "pod_path",
        "prediction",
        "replayed",
        "subject",
        "target",
    )

    #: Set by `find_pod`. For a workload: its Pod or the pod that its template becomes, the path to that, and the pod's
    #: containers of every type.
    pod: JSON
    pod_path: Path | None
    containers: JSON
    prediction: Prediction | None

    def __init__(
        self,
        target: Target,
        object: Object | None,
        old_object: Object | None,
        namespace: str,
        name: str,
        lookups: Lookups,
        fields: Object | None = None,
        partial: bool = False,
        budget: int = FULL_BUDGET,
    ) -> None:
        #: The steps that each rule may take.
        self.budget = self.steps = budget
        self.target = target
        self.object = object
        self._old_object = old_object
        #: The object that the request is about, and that the paths of findings lead into.
        self.subject: JSON = old_object if object is None else object
        #: Empty for a cluster-scoped object; for a Namespace, its own name.
        self.namespace = namespace
        if not namespace and target.is_namespace:  # The review of one made with `generateName` does not name it.
            own = dig(self.subject, ("metadata", "name")) or dig(self.subject, ("metadata", "generateName"))
            self.namespace = own if type(own) is str else ""
        self.name = name
        self.lookups = lookups
        self._fields = fields or {}
        self.partial = partial
        #: Whether the update rule may compare this request's findings with another's, so that they need fingerprints.
        self.compared = target.operation == "UPDATE"
        #: Whether the engine made it up from an update's old object, to learn what was wrong before.
        self.replayed = False
        #: The request of which `replace` made this one.
        self.made_from: Request | None = None
        #: For rules to keep what they work out, under keys of their own, for the length of one decision.
        self.memo: dict[Any, Any] = {}

    @property
    def old_object(self) -> Object | None:
        return self._old_object

    @property
    def fields(self) -> Object:
        """The other fields of the AdmissionRequest that are known, such as `userInfo` and `dryRun`."""
        return self._fields

    def field(self, key: str) -> JSON:
        """One of `fields`, or None. A server decodes only that one."""
        return self._fields.get(key)

    def replace(self, **changes: Any) -> Request:
        """A plain `Request` with these arguments of the constructor changed. Its pod has yet to be found."""
        kept = {name: getattr(self, name) for name in _ARGUMENTS if name not in changes}
        request = Request(**kept, **changes)
        request.made_from = self
        if "target" not in changes:
            request.compared, request.replayed = self.compared, self.replayed
        return request

    def stop(self) -> None:
        """Take away the budget, even from another thread."""
        self.budget = self.steps = -1

    def now(self) -> float:
        return self.lookups.now()

    def admission(self) -> Object:
        """The AdmissionRequest as expressions see it."""
        request: Object | None = self.memo.get("admission")
        if request is None:
            target = self.target
            group_version = {"group": target.group, "version": target.version}
            request = self.memo["admission"] = {
                "kind": {**group_version, "kind": target.kind},
                "resource": {**group_version, "resource": target.resource},
                **self.fields,
                "operation": target.operation,
                "object": self.object,
                "oldObject": self.old_object,
            }
            optional = {"subResource": target.subresource, "namespace": self.namespace, "name": self.name}
            request.update((key, value) for key, value in optional.items() if value)
        return request

    def user(self) -> Object:
        """The `userInfo` of the request."""
        user: Object | None = self.field("userInfo")
        if user is None:
            raise UnknownError("the requesting user", "only a live request has one; `admit check` takes --user")
        return user

    def namespace_object(self) -> JSON:
        """The Namespace that the object is in, or is. None for other cluster-scoped objects."""
        if self.target.is_namespace:
            return self.subject
        if self.partial and type(unknown := dig(self.subject, ("metadata", "namespace"))) is Unknown:
            raise UnknownError("metadata.namespace", unknown.hint)
        return self.lookups.namespace(self.namespace) if self.namespace else None

    def labelled_object(self) -> JSON:
        """The object whose labels a selector tests: for a Scale, an Eviction or the like, the one it belongs to."""
        if self.target.subresource in WHOLE_OBJECT:
            return self.subject
        try:
            return self.lookups.parent(self.target, self.namespace, self.name)
        except CallFailed as failure:
            raise UnknownError(f"{self.target.resource}/{self.name}", str(failure)) from None

    def whole_objects(self) -> tuple[JSON, JSON]:
        """The new and the old object, with the fields that no rule reads, which a server may have left out."""
        return self.object, self.old_object

    def find_pod(self, pod_path: Path | None, prediction: Prediction | None = None) -> None:
        """Set `pod` and `containers` from the pod or template at `pod_path`, which is None if there is neither."""
        self.pod_path, self.prediction = pod_path, prediction
        self.pod = self.containers = None
        if pod_path is None:
            return
        if prediction:
            pod = self._predicted(prediction, self.subject)
            if self.lookups.others.unknowns and not self.partial:
                # A default may come from a template among the other objects.
                self.partial = bool(find_unknown([pod, self._predicted(prediction, self.old_object)]))
        else:
            pod = dig(self.subject, pod_path) if pod_path else self.subject
        self.pod = pod
        if not self.partial:
            # Most pods have only `containers`, and that list needs no copy.
            spec = pod.get("spec") if type(pod) is dict else None
            if type(spec) is dict and "initContainers" not in spec and "ephemeralContainers" not in spec:
                containers = spec.get("containers")
                if type(containers) is list:
                    self.containers = containers
                    return
        self.containers = []
        for key in CONTAINER_LISTS:
            found = dig(pod, ("spec", key))
            if type(found) is list:
                self.containers += found
            elif type(found) is Unknown or found is not None:
                # Something other than a list counts as one container, so that it cannot slip by.
                self.containers.append(found)

    def _predicted(self, prediction: Prediction, workload: JSON) -> JSON:
        namespace = self.namespace or dig(workload, ("metadata", "namespace"))
        return prediction.pod(dig(workload, self.pod_path or ()), workload, self.lookups.others, namespace)
