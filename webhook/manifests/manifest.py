"""One Kubernetes object of the input, and the errors for a document that is none."""

from typing import Literal, Self, TypeAlias

from msgspec import Struct

from webhook.base.data import Object, Path, Unknown, dig
from webhook.base.errors import InputError, Problem
from webhook.documents import Document, Location

Form: TypeAlias = Literal["manifest", "template", "describe", "placeholders"]


class NotAnObjectError(InputError):
    """The document does not even try to be a Kubernetes object, so in a folder it is passed over."""


class OtherToolError(NotAnObjectError):
    """The document is surely another tool's, so in a folder it is passed over even if its file has objects too."""

    @classmethod
    def of(cls, manifest: "Manifest", tool: str) -> Self:
        return cls(manifest.problem(("kind",), f"not a Kubernetes object, but a document for {tool}").unquoted())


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
        return problem.unquoted() if self.partial or "env" in path else problem
