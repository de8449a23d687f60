"""The values that a HelmRelease gives its chart, and those of them that cannot be seen."""

import re
from typing import Final

from webhook.base.data import JSON, Path, dig, format_path
from webhook.base.errors import InputError, Problem
from webhook.base.text import some_of
from webhook.documents import read_documents
from webhook.documents.place import Place
from webhook.manifests.forms.placeholders import is_exempt
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.flux.data import find_data, holds_no_secret
from webhook.manifests.repository.flux.objects import has_unknown, is_encrypted, is_unknown, spec_place, title_of
from webhook.manifests.repository.flux.specs import DataReference, ReleaseSpec
from webhook.manifests.repository.model import Deployed, Values

_READ_BY_PODS: Final = "let pods read secrets from the Secret itself (often the chart's existingSecret)"


class ReleaseValues:
    """Gathers the layers. An unknown scalar goes into the chart as a `${NAME}`, and so is unknown where it comes out.

    A template may also branch on it, so it is named in `unseen` as well, unless it is only a part of a string.
    """

    def __init__(self, spec: ReleaseSpec, release: Manifest, deployed: Deployed) -> None:
        self._release, self._deployed = release, deployed
        #: Weakest first.
        self.layers: list[Values] = []
        self.unseen: list[Problem] = []
        #: False if a layer that must exist is unknown as a whole, so that it could change any value.
        self.buildable = True
        #: For `ChartBuild.switches`.
        self.switches: set[str] = set()
        #: For `ChartBuild.partly_known`.
        self.partly_known: set[str] = set()
        #: Whether they come from an object that has unknowns.
        self.partial = release.partial
        place = spec_place(release)
        references = [(each, place.at("valuesFrom", index)) for index, each in enumerate(spec.values_from)]
        for reference, written in references:
            if not reference.target_path:
                self._add_reference(reference, written)
        if is_unknown(spec.values):
            self._miss_layer("a variable whose value is unknown", place.at("values"))
        elif type(spec.values) is str:
            raise place.at("values").error('"values" must be a map, not a string')
        elif spec.values:
            self._add_map(spec.values, place.at("values"), literal=is_exempt(release.document.value))
        for reference, written in references:
            if reference.target_path:
                self._add_reference(reference, written)

    def _add_reference(self, reference: DataReference, place: Place) -> None:
        key, secret = reference.values_key, reference.kind == "Secret"
        source = f"{reference.kind} {reference.name}"
        found = find_data(reference, self._release, self._deployed)
        self.partial |= bool(found and found[0].partial)
        if has_unknown(f"{key} {reference.target_path}"):
            self._miss_layer(f"{source}, by a key or path that is unknown", place)
        elif found is None and reference.optional:
            self._miss(f"{source} if the cluster has it", place)
        elif found and key not in found[1]:
            if not reference.optional:
                raise place.error(f'{source} has no key "{key}"', "set valuesKey to one of its keys")
        elif reference.target_path:
            self._add_assignment(reference, found[1][key] if found else None, place)
        elif found is None:
            self._miss_layer(f"{source}, which only the cluster has", place)
        elif (text := found[1][key]) is None:
            self._miss_layer(f"{source}, which is encrypted", place)
        else:
            # No place may lead into a Secret, since a problem quotes its line.
            written = place if secret else Place(found[0].document, ("data", key))
            values = _parse(text, source, place)
            if type(values) is dict:
                self._add_map(values, written, secret=secret, literal=not secret and is_exempt(found[0].document.value))
            else:
                self._miss_layer(f"{source}, whose text is unknown", place)

    def _add_assignment(self, reference: DataReference, text: str | None, place: Place) -> None:
        option = "--set-literal" if reference.literal else "--set"
        if text and not reference.literal and text[0] in "'\"" and text[-1] == text[0]:
            text, option = text.strip("'\""), "--set-string"
        if text is None or is_unknown(text) or (reference.kind == "Secret" and not holds_no_secret(text)):
            if text is None or is_unknown(text):
                self.switches.add(reference.target_path.rpartition(".")[2])
            text = _placeholder(reference.target_path)
            self._miss(f"{reference.kind} {reference.name}, so {reference.target_path} is unknown", place)
        elif has_unknown(text):
            self.partly_known.add(reference.target_path.rpartition(".")[2])
        self.layers.append(Values(f"{reference.target_path}={text}", place, option))

    def _add_map(self, values: JSON, place: Place, *, secret: bool = False, literal: bool = False) -> None:
        unknown: list[str] = []

        def conceal(value: JSON, path: Path) -> JSON:
            if type(value) is dict:
                return {key: conceal(item, (*path, key)) for key, item in value.items()}
            if type(value) is list:
                return [conceal(item, (*path, index)) for index, item in enumerate(value)]
            hidden = is_encrypted(value) or (secret and not holds_no_secret(value))
            if hidden or (is_unknown(value) and not (literal or _is_escaped(value, place.at(*path)))):
                unknown.append(format_path(path))
                if is_unknown(value) and not value.endswith(",type:str]"):
                    self.switches.add(str(path[-1]))
            elif type(value) is str and has_unknown(value) and not (literal or _is_escaped(value, place.at(*path))):
                self.partly_known.update([step for step in path if type(step) is str][-1:])
            return _placeholder(format_path(path)) if hidden else value

        self.layers.append(Values(conceal(values, ()), place))
        if unknown:
            message = f"{title_of(self._release)} has values that are secret or unknown: {some_of(unknown, 3)}"
            help = f"set their variables in postBuild, or {_READ_BY_PODS}"
            self.unseen.append(place.problem(message, help))

    def _miss(self, source: str, place: Place, first: str = "") -> None:
        help = f"{first}keep plain values in spec.values or a ConfigMap and {_READ_BY_PODS}"
        self.unseen.append(place.problem(f"{title_of(self._release)} takes values from {source}", help))

    def _miss_layer(self, source: str, place: Place) -> None:
        self._miss(source, place, "take each value by targetPath, so that the rest of the chart can be checked; or ")
        self.buildable = False


def _parse(text: str, source: str, place: Place) -> JSON:
    """The map in a values file, or None if it is unknown as a whole."""
    try:
        documents = read_documents(text, source)
    except InputError:
        # The parser's own message would quote the text.
        raise place.error(f"the values in {source} are not valid YAML") from None
    values = documents[0].value if documents else {}
    if is_unknown(values):
        return None
    if type(values) is not dict:
        raise place.error(f"the values in {source} must be a map")
    if type(sops := values.get("sops")) is dict and "mac" in sops:
        del values["sops"]
        # SOPS keeps a file that it did not read as YAML under this one key.
        return None if list(values) == ["data"] else values
    return values


def _is_escaped(text: str, place: Place) -> bool:
    """Whether a string is written with a second `$`, and so only looks like a variable."""
    written = dig(place.document.value, place.path[:2] if place.path[0] == "data" else place.path)
    return type(written) is str and text.replace("${", "$${") in written


def _placeholder(path: str) -> str:
    return "${values_" + re.sub("[^A-Za-z0-9]+", "_", path) + "}"
