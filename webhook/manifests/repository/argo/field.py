"""A field of an Application. It may be merged from several places, and knows where each part is written."""

from __future__ import annotations

from typing import TypeVar

from msgspec import Struct

from webhook.base.data import JSON, Object, dig, find_unknown
from webhook.base.errors import InputError
from webhook.documents import Document, read_bytes, read_documents
from webhook.documents.place import Place
from webhook.manifests.repository.files.reading import mistake, parse_unquoted
from webhook.manifests.repository.model import NotRenderedError

_T = TypeVar("_T")


class AppField(Struct, frozen=True):
    value: JSON
    #: What is written for it, and where, strongest first. `value` is these merged, with any template filled in.
    layers: tuple[tuple[JSON, Place], ...]

    @classmethod
    def of(cls, document: Document) -> AppField:
        return cls(document.value, ((document.value, Place(document)),))

    @classmethod
    def read(cls, file: str) -> AppField:
        """The first document of a file. The value of an empty file is None."""
        return cls.of(next(iter(parse_unquoted(read_bytes(file), file)), Document(None, file)))

    @property
    def place(self) -> Place:
        return self.layers[0][1]

    def at(self, *steps: str | int) -> AppField:
        layers = [(dig(written, steps), place.at(*steps)) for written, place in self.layers]
        return AppField(dig(self.value, steps), tuple([each for each in layers if each[0] is not None] or layers[-1:]))

    def items(self) -> list[AppField]:
        """The items of a list. Lists are never merged, so all are from the strongest layer."""
        whole = AppField(self.value, self.layers[:1])
        return [whole.at(index) for index in range(len(self.value or ()))]

    def holding(self, value: JSON) -> AppField:
        return AppField(value, self.layers)

    def patched(self, patch: AppField) -> AppField:
        """The field after a JSON merge patch: maps merge, a null removes its key, and all else is replaced."""
        if patch.value is None:
            return self
        return AppField(_merge_patch(self.value, patch.value), patch.layers + self.layers)

    def by_layer(self) -> list[AppField]:
        """A map as maps that share no value and merge to it, each with the values that one layer decides."""
        rest, parts = self.value, []
        for layer in self.layers[:-1]:
            own, rest = _divide(rest, layer[0])
            parts.append(AppField(own, (layer,)))
        return [part for part in (*parts, AppField(rest, self.layers[-1:])) if part.value]

    def parsed(self) -> AppField:
        """The YAML that a string holds."""
        try:
            documents = read_documents(self.value.encode(errors="replace"), self.place.document.file)
        except InputError as error:
            problem = error.problems[0]
            raise self.place.error(f"line {problem.line} of this text: {problem.message}", problem.help) from None
        value = documents[0].value if documents else None
        return AppField(value, ((value, self.place),))

    def convert(self, model: type[_T]) -> _T:
        """The value as a model, with nothing taken for an empty map. Raises `InputError`."""
        return self.place.convert({} if self.value is None else self.value, model)

    def require_known(self) -> None:
        if unknown := find_unknown(self.value):
            raise self.not_rendered("the input does not show all that this deploys", unknown.hint)

    def not_rendered(self, message: str, remedy: str) -> InputError:
        """The error for something that is deployed from here and cannot be seen. `remedy` says how to include it."""
        return mistake(self.place, message, remedy, NotRenderedError)


def _merge_patch(target: JSON, patch: JSON) -> JSON:
    if type(target) is not dict or type(patch) is not dict:
        return patch
    merged = target | {key: _merge_patch(target.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None or key not in patch}


def _divide(value: JSON, written: JSON) -> tuple[JSON, JSON]:
    """A map's values that `written` has too, and the others."""
    own: Object = {}
    rest: Object = {}
    for key, child in value.items():
        if type(written) is not dict or key not in written:
            rest[key] = child
        elif child and type(child) is dict:
            inside, outside = _divide(child, written[key])
            own |= {key: inside} if inside else {}
            rest |= {key: outside} if outside else {}
        else:
            own[key] = child
    return own, rest
