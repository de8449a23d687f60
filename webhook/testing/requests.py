"""From a case to the requests that an API server would send for it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Final

from msgspec import Struct, structs

from webhook.base.data import Object, dig
from webhook.base.errors import Problem, raise_all
from webhook.base.memo import BoundedCache
from webhook.documents.place import Place
from webhook.kube.subresources import REVIEW_BODIES
from webhook.manifests import Manifest, OfflineLookups, Scenario
from webhook.manifests.simulate.subresources import for_subresource
from webhook.manifests.simulate.versions import DryRequest
from webhook.policy.exceptions import parse_moment
from webhook.testing.changes import changed
from webhook.testing.images import SuppliedImages
from webhook.testing.model import Case
from webhook.testing.settled import SettledCase
from webhook.testing.sources import CaseObjects, beside, blaming, with_changes

_CLUSTERS_KEPT: Final = 32


class CaseRequest(Struct):
    """The request for one object of a case."""

    request: DryRequest
    #: What a remedy changes: the object as it is written, or else as it is sent.
    written: Object
    #: Makes the request for a changed `written`. None if that is the object as it is sent.
    again: Callable[[Object], DryRequest] | None
    #: What the case expects `written` to be after the remedies.
    fixed: Object | None
    #: And what it expects after mutation at admission.
    mutated: Object | None


class CaseRequests:
    """Makes the requests of cases. It adds the path of each file of objects to `sources`."""

    def __init__(self, sources: set[str]) -> None:
        self._objects = CaseObjects(sources)
        self._clusters = BoundedCache[object, OfflineLookups](_CLUSTERS_KEPT)

    def of(self, settled: SettledCase) -> Iterator[CaseRequest]:
        """A request for each object of the case. Raises `InputError`."""
        case = settled.case
        if case.object is None:
            raise settled.place.error("the case has no object", 'give "object" here, or for all cases under "spec"')
        images = SuppliedImages(case.images or (), settled.at("images"))
        olds = self._objects.of(case.old_object, settled.at("oldObject")) if case.old_object is not None else []
        old_key = "setOld" if case.old_changes else "oldObject" if olds else "object"
        for base in self._objects.of(case.object, settled.at("object")):
            place = settled.at("set" if case.changes else "object")
            manifest = with_changes(base, case.changes, settled.at("set"))
            operation = settled.operation(manifest)
            before = [with_changes(old, case.old_changes, settled.at("setOld")) for old in olds or [base]]
            if operation != "UPDATE":
                before = []
            lookups = self._cluster(settled, _namespace(settled, manifest))
            if case.subresource in REVIEW_BODIES:
                lookups = lookups.beside(partial(_of_kind, [manifest.value]))
            lookups.images = images
            scenario = partial(Scenario, lookups, how_to_allow="set allowUnknown: true")
            if before and lookups.identity(manifest.value) not in [lookups.identity(old.value) for old in before]:
                help = "an update cannot change the kind, the namespace or the name"
                raise place.error("the old object is not the same object", help, key=True)
            for old in before:
                _request(scenario(), old, case, settled.at(old_key))
            on_parent = "CREATE" if operation == "CONNECT" else operation
            sending = scenario(operation=on_parent, old=before, user=case.user or "", groups=case.groups or ())
            request = _for_subresource(_request(sending, manifest, case, place), case, operation)
            if manifest.is_review or case.subresource in REVIEW_BODIES:
                written, again = request.subject, None
            else:
                written, again = manifest.value, partial(_again, sending, manifest, case, operation)
            if case.overwrite and case.fixed is None:
                raise settled.at("overwrite").error('"overwrite" needs "fixed"', key=True)
            fixed, mutated = (self._expected(settled, key, written, lookups) for key in ("fixed", "mutated"))
            yield CaseRequest(request, written, again, fixed, mutated)

    def _cluster(self, settled: SettledCase, namespaces: list[Object]) -> OfflineLookups:
        """The look-ups of a case. Cases with the same cluster share them, so that it is decoded and indexed once."""
        case, test = settled.case, settled.place.document
        sources = [beside(test, each) if isinstance(each, str) else each for each in case.cluster or ()]
        key = repr(sources), repr(namespaces), case.now
        if key not in self._clusters:
            stored = [
                manifest.value
                for index, source in enumerate(case.cluster or ())
                for manifest in self._objects.of(source, settled.at("cluster", index), may_be_empty=True)
            ]
            now = parse_moment(case.now, settled.at("now")) if case.now else None
            self._clusters.keep(key, OfflineLookups([*stored, *namespaces], complete=True, now=now))
        return self._clusters[key]

    def _expected(self, settled: SettledCase, key: str, written: Object, lookups: OfflineLookups) -> Object | None:
        """The object that the case's `fixed` or `mutated` stands for."""
        source, place = getattr(settled.case, key), settled.at(key)
        if source is None:
            return None
        if not isinstance(source, str) and "kind" not in source:
            return changed(written, source, place)
        for manifest in self._objects.of(source, place):
            if lookups.identity(manifest.value) == lookups.identity(written):
                return manifest.value
        help = "give it the same kind, namespace and name"
        raise place.error(f"the {key} object is not the same object", help, key=True)


def _of_kind(values: list[Object], kind: str) -> list[Object]:
    return [value for value in values if value["kind"] == kind]


def _request(scenario: Scenario, manifest: Manifest, case: Case, place: Place) -> DryRequest:
    """The request for a manifest. Unknown fields are errors, since a misspelt one could make a case pass wrongly."""
    unknown: list[Problem] = []
    with blaming(place):
        request = scenario.request(manifest, None if case.allow_unknown else unknown)
        raise_all(unknown)
    return request


def _again(scenario: Scenario, manifest: Manifest, case: Case, operation: str, value: Object) -> DryRequest:
    return _for_subresource(scenario.request(structs.replace(manifest, value=value)), case, operation)


def _namespace(settled: SettledCase, manifest: Manifest) -> list[Object]:
    if settled.case.namespace_labels is None:
        return []
    name = dig(manifest.value, ("request" if manifest.is_review else "metadata", "namespace")) or "default"
    metadata = {"name": name, "labels": settled.case.namespace_labels}
    return [{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}]


def _for_subresource(parent: DryRequest, case: Case, operation: str) -> DryRequest:
    return for_subresource(parent, case.subresource, operation, case.body or {}) if case.subresource else parent
