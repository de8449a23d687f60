"""A case with the settings that it takes from its test, and the operation that they come to."""

from typing import Final

from msgspec import structs

from webhook.base.data import dig
from webhook.documents.place import Place
from webhook.kube.subresources import REVIEW_BODIES
from webhook.manifests import Manifest
from webhook.testing.model import Case, Setting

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

    def operation(self, manifest: Manifest) -> str:
        """The operation on an object, or empty for an AdmissionReview. Refuses settings that would have no effect."""
        case = self.case
        if manifest.is_review:
            for key in filter(self.gives, _SET_BY_A_REVIEW):
                raise self.at(key).error(f'an AdmissionReview leaves no room for "{key}"', 'use "set"', key=True)
            return ""
        if case.subresource:
            operation = REVIEW_BODIES[case.subresource].operation if case.subresource in REVIEW_BODIES else "UPDATE"
            if case.operation not in (None, operation):
                raise self.at("operation").error(f"{case.subresource} comes only as {operation}")
        elif case.operation == "CONNECT":
            raise self.at("operation").error("CONNECT needs a subresource", "such as subresource: exec")
        else:
            operation = case.operation or ("UPDATE" if case.old_object is not None or case.old_changes else "CREATE")
        for key in filter(self.gives, () if operation == "UPDATE" else ("oldObject", "setOld")):
            help = 'what is deleted goes in "object"' if operation == "DELETE" else ""
            raise self.at(key).error(f'"{key}" is for UPDATE, not {operation}', help, key=True)
        if self.gives("body") and case.subresource not in REVIEW_BODIES:
            raise self.at("body").error(f'"body" needs one of the subresources {", ".join(REVIEW_BODIES)}', key=True)
        return operation
