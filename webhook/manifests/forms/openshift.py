"""The objects of an OpenShift Template, as `oc process` gives them. A parameter with no value is unknown."""

import re
from typing import Final

import msgspec

from webhook.base.data import JSON, Object, Path, Unknown, dig
from webhook.base.errors import InputError
from webhook.documents import Document
from webhook.documents.limits import MAX_ALIAS_BYTES, MAX_DEPTH, TOO_DEEP, depth_of
from webhook.manifests.forms.substitution import substituted

_TEXT = re.compile(r"\$\{(\w+)\}", re.ASCII)
#: A reference that is a whole string, and whose value is read as JSON.
_TYPED = re.compile(r"\$\{\{(\w+)\}\}", re.ASCII).fullmatch
#: Older Templates give OpenShift's own kinds the apiVersion v1.
_LEGACY_GROUPS: Final = {
    "Build": "build.openshift.io",
    "BuildConfig": "build.openshift.io",
    "DeploymentConfig": "apps.openshift.io",
    "ImageStream": "image.openshift.io",
    "ImageStreamTag": "image.openshift.io",
    "Project": "project.openshift.io",
    "ProjectRequest": "project.openshift.io",
    "Route": "route.openshift.io",
    "SecurityContextConstraints": "security.openshift.io",
}


def process(template: Document) -> list[tuple[JSON, Document]]:
    """Each item of `objects` with its parameters filled in, and its part of the document. Raises `InputError`."""
    parameters = _Parameters(template)
    labels = _field(template, "labels", dict)
    processed = []
    for index, written in enumerate(_field(template, "objects", list)):
        value = parameters.fill(written, ())
        if type(value) is dict:
            _finish(value, written, parameters.fill(labels, ("metadata", "labels")))
        processed.append((value, template.part(("objects", index), written)))
    return processed


def _field(template: Document, key: str, expected: type) -> JSON:
    found = template.value.get(key)
    if found is not None and type(found) is not expected:
        raise _error(template, (key,), f"{key} must be a {'list' if expected is list else 'map'}")
    return found or expected()


def _error(template: Document, path: Path, message: str, help: str = "") -> InputError:
    """An error without its source line, since a parameter may be a password."""
    return InputError(template.problem(path, message, help).unquoted())


def _finish(value: Object, written: Object, labels: Object) -> None:
    """What processing does besides filling in: it adds the Template's labels, and drops a fixed namespace."""
    if value.get("apiVersion") == "v1" and type(kind := value.get("kind")) is str and kind in _LEGACY_GROUPS:
        value["apiVersion"] = f"{_LEGACY_GROUPS[kind]}/v1"
    if type(metadata := value.get("metadata")) is not dict:
        return
    if type(namespace := dig(written, ("metadata", "namespace"))) is str and not _TEXT.search(namespace):
        del metadata["namespace"]
    if labels and type(own := metadata.get("labels") or {}) is dict:
        metadata["labels"] = own | labels


class _Parameters:
    def __init__(self, template: Document) -> None:
        self._template = template
        #: None for a parameter that gets its value only when the Template is processed.
        self._values: dict[str, str | None] = {}
        #: How much more text may be made. The limit is that of YAML's aliases.
        self._room = MAX_ALIAS_BYTES
        for index, parameter in enumerate(_field(template, "parameters", list)):
            name, value = dig(parameter, ("name",)), dig(parameter, ("value",))
            if type(name) is not str:
                raise _error(template, ("parameters", index), "this parameter has no name")
            if value is not None and type(value) not in (str, Unknown):
                path = ("parameters", index, "value")
                raise _error(template, path, "a parameter's value must be a string", "put it in quotes")
            to_come = not value and (parameter.get("generate") or parameter.get("required"))
            self._values[name] = value if type(value) is str and not to_come else None

    def fill(self, value: JSON, path: Path) -> JSON:
        """A copy of the value at `path` of an object. A reference to what is no parameter stays text."""
        return substituted(value, path, self._filled, self._in_text)

    def _filled(self, text: str, path: Path) -> JSON:
        if "${" not in text:
            return text
        if (typed := _TYPED(text)) and typed[1] in self._values:
            return self._parsed(self._in_text(f"${{{typed[1]}}}", path), path)
        return self._in_text(text, path)

    def _in_text(self, text: str, path: Path) -> str | Unknown:
        self._room -= len(text)
        for name in _TEXT.findall(text):
            if (value := self._values.get(name, "")) is None:
                return Unknown(path, f"the Template's parameter {name} has no value; check what `oc process` prints")
            self._room -= len(value)
        if self._room < 0:
            raise _error(self._template, ("objects",), f"this Template makes more than {MAX_ALIAS_BYTES >> 20} MiB")
        return _TEXT.sub(lambda match: self._values.get(match[1], match[0]) or "", text)

    def _parsed(self, text: str | Unknown, path: Path) -> JSON:
        """The value that a text has as JSON. One that is not JSON stays a string."""
        if isinstance(text, Unknown):
            return text
        try:
            value = msgspec.json.decode(text)
            if len(path) + depth_of(value) <= MAX_DEPTH:
                return value
        except msgspec.DecodeError:
            return text
        except RecursionError:
            pass
        raise _error(self._template, ("parameters",), f"a parameter's value is {TOO_DEEP}")
