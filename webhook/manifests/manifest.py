"""One Kubernetes object of the input, and how to find the objects in a document."""

from collections.abc import Iterator
from typing import Final, Literal, Self, TypeAlias

from msgspec import Struct, structs

from webhook.base.data import JSON, Object, Path, Unknown, dig, find_unknown
from webhook.base.errors import InputError, Problem
from webhook.documents import Document, Location
from webhook.kube.kinds import GROUP_OF, join_api_version
from webhook.manifests.forms.other_tools import CIPHERTEXT, is_nearly_an_object, looks_like_settings, tool_of

Form: TypeAlias = Literal["manifest", "template", "describe", "placeholders"]

_EXPECTED: Final = "a Kubernetes object has apiVersion and kind"
_SETTINGS: Final = "not a Kubernetes object, but a tool's settings"
_OPENSHIFT: Final = "template.openshift.io/v1"


class NotAnObjectError(InputError):
    """The document does not even try to be a Kubernetes object, so in a folder it is passed over."""


class OtherToolError(NotAnObjectError):
    """The document is surely another tool's, so in a folder it is passed over even if its file has objects too."""

    @classmethod
    def of(cls, manifest: "Manifest", tool: str) -> Self:
        return cls(_unquoted(manifest.problem(("kind",), f"not a Kubernetes object, but a document for {tool}")))


class GoTemplateError(InputError):
    """A Go template outside a chart. One that was found in a folder, and not named, only counts as not rendered."""


class Manifest(Struct):
    """One object, and where in the input it is written."""

    #: As written, with no defaults. It has `apiVersion` and `kind`, as strings.
    value: Object
    #: For an item of a List, that part of the List's document.
    document: Document
    form: Form = "manifest"

    @property
    def partial(self) -> bool:
        """Whether the value may have unknowns."""
        return self.form != "manifest"

    @property
    def named(self) -> Object:
        """The value, with a name or namespace that has a placeholder as it is written, to tell objects apart by."""
        metadata, written = self.value.get("metadata"), dig(self.document.value, ("metadata",))
        if self.form != "placeholders" or not (type(metadata) is type(written) is dict):
            return self.value
        names = {key: written.get(key) for key in ("name", "namespace") if type(metadata.get(key)) is Unknown}
        return self.value | {"metadata": metadata | names}

    @property
    def is_review(self) -> bool:
        value = self.value
        return bool(value["kind"] == "AdmissionReview" and value["apiVersion"].startswith("admission.k8s.io/"))

    @property
    def file(self) -> str:
        return self.document.file

    @property
    def line(self) -> int:
        return self.document.line

    def line_of(self, path: Path) -> int:
        return self.document.line_of(self._in_document(path))

    def locate(self, path: Path) -> Location:
        return self.document.locate(self._in_document(path))

    def _in_document(self, path: Path) -> Path:
        """Where a field of the object is. In an AdmissionReview, the object is the one under review."""
        if not self.is_review:
            return path
        return ("request", "object" if dig(self.value, ("request", "object")) else "oldObject", *path)

    def problem(self, path: Path, message: str, help: str = "", *, key: bool = False) -> Problem:
        problem = self.document.problem(path, message, help, key=key)
        # A template's text has been rewritten, and an environment variable's value may be a password.
        return structs.replace(problem, source="") if self.partial or "env" in path else problem


def find_objects(document: Document, form: Form = "manifest") -> Iterator[Manifest | InputError]:
    """The objects that kubectl would send for a document, and an error for each that it would refuse."""
    value = document.value
    if type(value) is not dict:
        if type(value) is list and any(type(item) is dict and {"apiVersion", "kind"} <= item.keys() for item in value):
            help = 'put the objects under "items" in a kind: List, or separate them with "---"'
            yield InputError(document.problem((), "kubectl does not take a bare list of objects", help))
        else:
            yield NotAnObjectError(_unquoted(document.problem((), "not a Kubernetes object", _EXPECTED)))
        return
    whole = Manifest(value, document, form)
    items = value.get("items")
    # kubectl takes an object of any kind for a list if it has items, and then sends only those.
    is_list = "items" in value or value.get("kind") == "List"
    if not is_list or type(value.get("kind")) is not str:
        yield from _with_contents(identified(whole))
    elif items is not None and type(items) is not list:
        yield InputError(whole.problem(("items",), "items must be a list"))
    else:
        implied = {"apiVersion": value.get("apiVersion"), "kind": value["kind"].removesuffix("List")}
        for part in document.items() if items else ():
            yield from _with_contents(_item(Manifest(part.value, part, form), implied, value.get("sops")))


def _with_contents(found: Manifest | InputError) -> list[Manifest | InputError]:
    """What was found, and if it is an OpenShift Template, the objects that it makes."""
    if isinstance(found, InputError) or found.value["kind"] != "Template":
        return [found]
    if found.value["apiVersion"] not in (_OPENSHIFT, "v1"):
        return [found]
    from webhook.manifests.forms.openshift import process  # Few runs have a Template.

    found.value = found.value | {"apiVersion": _OPENSHIFT}
    try:
        made = process(found.document)
    except InputError as error:
        return [error]
    items = (Manifest(value, part, "placeholders" if find_unknown(value) else "manifest") for value, part in made)
    return [found, *(_item(item, {}) for item in items)]


def _item(item: Manifest, implied: Object, sops: JSON = None) -> Manifest | InputError:
    """Checks an item of a List. One with no type of its own gets that which the List implies, as in a PodList.

    `sops` is the List's record of its encryption, which holds for each item.
    """
    value: JSON = item.value
    if type(value) is Unknown:
        return InputError(item.problem((), "the template decides what this item is", value.hint))
    if type(value) is not dict:
        return InputError(item.problem((), "this item is not a Kubernetes object", _EXPECTED))
    if type(value.get("items")) is list:
        return InputError(item.problem(("items",), "kubectl does not take a list inside a list"))
    if not (value.get("apiVersion") or value.get("kind")):
        item.value = value | implied
    if type(sops) is dict and CIPHERTEXT in str(sops.get("mac")):
        item.value = item.value | {"sops": sops}
    return identified(item, in_list=True)


def identified(manifest: Manifest, in_list: bool = False) -> Manifest | InputError:
    """The manifest if it has an apiVersion and a kind, or else the error that says what it is."""
    value = manifest.value
    api_version, kind = value.get("apiVersion"), value.get("kind")
    if type(api_version) is str and type(kind) is str and api_version and kind:
        if tool := tool_of(value, manifest.file):
            return OtherToolError.of(manifest, tool)
        if looks_like_settings(value):
            return NotAnObjectError(_unquoted(manifest.problem(("kind",), _SETTINGS)))
        return manifest
    built_in = type(kind) is str and kind in GROUP_OF
    if type(api_version) is Unknown and built_in:
        value["apiVersion"] = join_api_version(GROUP_OF[str(kind)], "v1")
        return manifest
    missing = "apiVersion" if type(kind) is str and kind else "kind"
    if type(unknown := value.get(missing)) is Unknown:
        return InputError(manifest.problem((missing,), f"the template decides this object's {missing}", unknown.hint))
    if in_list or is_nearly_an_object(value):
        return InputError(manifest.problem((missing,), f"this object has no {missing}", _EXPECTED))
    if built_in:
        return NotAnObjectError(_unquoted(manifest.problem((missing,), f"this object has no {missing}", _EXPECTED)))
    return NotAnObjectError(_unquoted(manifest.problem((), "not a Kubernetes object", _EXPECTED)))


def _unquoted(problem: Problem) -> Problem:
    """The problem without its source line, since a file that is no manifest may hold secrets."""
    return structs.replace(problem, source="")
