"""From a case to the requests that an API server would send for it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Final

from msgspec import Struct, structs

from webhook.base.data import JSON, Object, dig
from webhook.base.errors import InputError, Problem, raise_all
from webhook.documents import Document
from webhook.documents.place import Place
from webhook.kube.kinds import split_api_version
from webhook.kube.subresources import REVIEW_BODIES
from webhook.manifests import Manifest, OfflineLookups, Scenario, load_objects
from webhook.manifests.manifest import Form, find_objects
from webhook.manifests.simulate.requests import fields_of
from webhook.manifests.simulate.versions import DryRequest
from webhook.policy.exceptions import parse_moment
from webhook.testing.changes import changed
from webhook.testing.images import SuppliedImages
from webhook.testing.model import Case, ObjectSource, Setting

#: The settings that an AdmissionReview given as `object` has decided already.
_SET_BY_A_REVIEW: Final = ("subresource", "oldObject", "operation", "body", "setOld")


class SettledCase:
    """A case with its test's settings filled in, which knows where each of them is written."""

    def __init__(self, case: Case, shared: Setting, place: Place, spec_place: Place) -> None:
        self.place = place
        self._spec_place = spec_place
        inherited = {key: getattr(shared, key) for key in Setting.__struct_fields__ if getattr(case, key) is None}
        params = (shared.params or {}) | (case.params or {})
        self.case = structs.replace(case, **{**inherited, "params": params})

    def gives(self, key: str) -> bool:
        """Whether the case itself, not its test, has this setting."""
        return dig(self.place.document.value, (*self.place.path, key)) is not None

    def at(self, key: str, *rest: str | int) -> Place:
        """Where a setting is written: in the case, or else in its test."""
        own = dig(self.place.document.value, (*self.place.path, key, *(rest if key == "params" else ())))
        shared = dig(self.place.document.value, (*self._spec_place.path, key))
        return (self._spec_place if own is None and shared is not None else self.place).at(key, *rest)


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


def beside(document: Document, path: str) -> str:
    """Resolves a path from the folder of a test. The result is never `-`, which would be standard input."""
    joined = os.path.normpath(os.path.join(os.path.dirname(document.file), path.replace("\\", "/")))
    return os.path.join(".", joined) if joined == "-" else joined


@contextmanager
def blaming(place: Place) -> Iterator[None]:
    """Gives `place` to each problem raised in the block that has no line of its own."""

    def placed(problem: Problem) -> Problem:
        named = f"{problem.file}: " if problem.file not in ("", place.document.file) else ""
        return problem if problem.line else place.problem(named + problem.message, problem.help)

    try:
        yield
    except InputError as error:
        raise InputError(*map(placed, error.problems)) from None


class CaseRequests:
    """Makes the requests of cases. It reads each file of objects once, and adds its path to `sources`."""

    def __init__(self, sources: set[str]) -> None:
        self._sources = sources
        self._files: dict[str, list[Manifest]] = {}

    def of(self, settled: SettledCase) -> Iterator[CaseRequest]:
        """A request for each object of the case. Raises `InputError`."""
        case = settled.case
        if case.object is None:
            raise settled.place.error("the case has no object", 'give "object" here, or for all cases under "spec"')
        cluster = [
            manifest.value
            for index, source in enumerate(case.cluster or ())
            for manifest in self._objects(source, settled.at("cluster", index), may_be_empty=True)
        ]
        now = parse_moment(case.now, settled.at("now")) if case.now else None
        images = SuppliedImages(case.images or (), settled.at("images"))
        olds = self._objects(case.old_object, settled.at("oldObject")) if case.old_object is not None else []
        old_key = "setOld" if case.old_changes else "oldObject" if olds else "object"
        for base in self._objects(case.object, settled.at("object")):
            place = settled.at("set" if case.changes else "object")
            manifest = _changed(base, case.changes, settled.at("set"))
            operation = _operation(settled, manifest)
            before = [_changed(old, case.old_changes, settled.at("setOld")) for old in olds or [base]]
            if operation != "UPDATE":
                before = []
            stored = [*cluster, *_namespace(settled, manifest)]
            parents = [manifest.value] if case.subresource in REVIEW_BODIES else []
            lookups = OfflineLookups(stored, alongside=partial(_of_kind, parents), complete=True, now=now)
            lookups.images = images
            scenario = partial(Scenario, lookups, how_to_allow="set allowUnknown: true")
            if before and lookups.identity(manifest.value) not in [lookups.identity(old.value) for old in before]:
                help = "an update cannot change the kind, the namespace or the name"
                raise place.error("the old object is not the same object", help, key=True)
            for old in before:
                _request(scenario(), old, case, settled.at(old_key))
            on_parent = "CREATE" if operation == "CONNECT" else operation
            sending = scenario(operation=on_parent, old=before, user=case.user or "", groups=case.groups or ())
            request = _request(sending, manifest, case, place)
            request = _for_subresource(request, case, operation) if case.subresource else request
            if manifest.is_review or case.subresource in REVIEW_BODIES:
                written, again = request.subject, None
            else:
                written, again = manifest.value, partial(_again, sending, manifest, case, operation)
            if case.overwrite and case.fixed is None:
                raise settled.at("overwrite").error('"overwrite" needs "fixed"', key=True)
            fixed, mutated = (self._expected(settled, key, written, lookups) for key in ("fixed", "mutated"))
            yield CaseRequest(request, written, again, fixed, mutated)

    def _expected(self, settled: SettledCase, key: str, written: Object, lookups: OfflineLookups) -> Object | None:
        """The object that the case's `fixed` or `mutated` stands for."""
        source, place = getattr(settled.case, key), settled.at(key)
        if source is None:
            return None
        if not isinstance(source, str) and "kind" not in source:
            return changed(written, source, place)
        for manifest in self._objects(source, place):
            if lookups.identity(manifest.value) == lookups.identity(written):
                return manifest.value
        help = "give it the same kind, namespace and name"
        raise place.error(f"the {key} object is not the same object", help, key=True)

    def _objects(self, source: ObjectSource, place: Place, may_be_empty: bool = False) -> list[Manifest]:
        if isinstance(source, str):
            path = beside(place.document, source)
            self._sources.add(path)
            if path not in self._files:
                with blaming(place):
                    self._files[path] = load_objects([path], empty_lists=True)
            manifests = [each for each in self._files[path] if each.value.get("items") != []]
        else:
            manifests = list(_objects_in(source, place))
            if [each.value for each in manifests] == [source]:
                manifests = [Manifest(source, place.document.part(place.path, source))]
        if not manifests and not may_be_empty:
            raise place.error("there is no object here")
        return manifests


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
    request = scenario.request(structs.replace(manifest, value=value))
    return _for_subresource(request, case, operation) if case.subresource else request


def _changed(manifest: Manifest, changes: Object, place: Place) -> Manifest:
    if not changes:
        return manifest
    value = changed(manifest.value, changes, place)
    found = next(_objects_in(value, place, manifest.form), None)
    if found is None or found.value is not value:
        raise place.error("the changes turn the object into a list", key=True)
    return found


def _objects_in(value: Object, place: Place, form: Form = "manifest") -> Iterator[Manifest]:
    """The objects in a value that a test gives or makes at `place`. Raises `InputError` at one that is none."""
    with blaming(place):
        for found in find_objects(Document(value, place.document.file), form):
            if isinstance(found, InputError):
                raise found
            yield found


def _operation(settled: SettledCase, manifest: Manifest) -> str:
    """The operation of a case, or empty for an AdmissionReview. Refuses settings that would have no effect."""
    case = settled.case
    if manifest.is_review:
        for key in filter(settled.gives, _SET_BY_A_REVIEW):
            raise settled.at(key).error(f'an AdmissionReview leaves no room for "{key}"', 'use "set"', key=True)
        return ""
    if case.subresource:
        operation = REVIEW_BODIES[case.subresource].operation if case.subresource in REVIEW_BODIES else "UPDATE"
        if case.operation not in (None, operation):
            raise settled.at("operation").error(f"{case.subresource} comes only as {operation}")
    elif case.operation == "CONNECT":
        raise settled.at("operation").error("CONNECT needs a subresource", "such as subresource: exec")
    else:
        operation = case.operation or ("UPDATE" if case.old_object is not None or case.old_changes else "CREATE")
    for key in filter(settled.gives, () if operation == "UPDATE" else ("oldObject", "setOld")):
        help = 'what is deleted goes in "object"' if operation == "DELETE" else ""
        raise settled.at(key).error(f'"{key}" is for UPDATE, not {operation}', help, key=True)
    if settled.gives("body") and case.subresource not in REVIEW_BODIES:
        raise settled.at("body").error(f'"body" needs one of the subresources {", ".join(REVIEW_BODIES)}', key=True)
    return operation


def _namespace(settled: SettledCase, manifest: Manifest) -> list[Object]:
    if settled.case.namespace_labels is None:
        return []
    name = dig(manifest.value, ("request" if manifest.is_review else "metadata", "namespace")) or "default"
    metadata = {"name": name, "labels": settled.case.namespace_labels}
    return [{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}]


def _for_subresource(parent: DryRequest, case: Case, operation: str) -> DryRequest:
    """Turns the request for an object into the request for the case's subresource of it."""
    target = structs.replace(parent.target, operation=operation, subresource=case.subresource or "")
    new, old = parent.given
    sent = None
    if review_body := REVIEW_BODIES.get(target.subresource):
        body: Object = {"apiVersion": review_body.api_version, "kind": review_body.kind_for(target.kind)}
        group, version = split_api_version(review_body.api_version)
        sent = {"group": group, "version": version, "kind": body["kind"]}
        if operation != "CONNECT":
            body["metadata"] = {"name": parent.name, "namespace": parent.namespace}
        if target.subresource == "scale":
            body, old = body | {"spec": _replicas(new)}, body | {"spec": _replicas(old)}
        new = body | (case.body or {})
    fields = {key: value for key, value in parent.fields.items() if key != "options"} | fields_of(target, sent)
    return DryRequest(target, (new, old), parent.namespace, parent.name, parent.lookups, fields, parent.partial)


def _replicas(controller: JSON) -> Object:
    """The `spec` of a controller's Scale, which leaves out a count of zero."""
    replicas = dig(controller, ("spec", "replicas"))
    return {"replicas": replicas} if replicas else {}
