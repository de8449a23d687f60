"""A chart's values, merged as helm merges them, each with the place of the layer that set it last."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Final, Protocol

from webhook.base.data import JSON, dig
from webhook.documents import Location, decode, split
from webhook.documents.place import Place
from webhook.manifests.repository.model import Values
from webhook.manifests.repository.packages.chart import ASSIGNMENT
from webhook.manifests.repository.trace.placed import OPAQUE, Placed
from webhook.manifests.repository.trace.sources import embedded, parse
from webhook.manifests.repository.trace.traced import Traced, pinned

#: Where the command line's values are.
_NOWHERE: Final = pinned(Location(""))
_KEY: Final = re.compile(r"(?:\\.|[^.\\])+")
_CONSTANTS: Final = {"true": True, "false": False, "null": None, "0": 0}


class ChartFiles(Protocol):
    """A chart as helm was given it."""

    files: dict[str, bytes]
    #: Whether each of `files` is a file in the repository, and not part of a package.
    is_folder: bool

    @property
    def subcharts(self) -> Mapping[str, "ChartFiles"]:
        """By the key that each has in this chart's values."""

    def source_of(self, name: str) -> str:
        """The file in the repository for one of `files`."""


class Defaults(Traced):
    """The values.yaml of the chart that a template belongs to."""


def merged_values(charts: Sequence[ChartFiles], names: Sequence[str], layers: Sequence[Values]) -> Placed:
    """What `.Values` is in the last of `charts`. Each is a subchart of the one before, under its key in `names`."""
    values = Placed({}, _NOWHERE)
    for depth, chart in reversed(list(enumerate(charts))):
        for node in _file_of(chart, "values.yaml", Defaults if chart is charts[-1] else Traced):
            _merge_below(values, node, names[depth:])
    for layer in layers:
        for node in _file_of(charts[0], str(layer.value)) if layer.option == "--values" else _nodes_of(layer):
            _merge_below(values, node, names)
    return values


def _file_of(chart: ChartFiles, name: str, sort: type[Traced] = Traced) -> Iterator[Placed]:
    file = chart.source_of(name)
    for chunk in split(decode(chart.files.get(os.path.normpath(name), b"")), file):
        for document in parse(chunk.text, file, chunk.line):
            locate = (document if chart.is_folder else _NOWHERE.document).locate
            yield Placed(document.value, Place(sort(document.value, file, locate)))


def _merge_below(values: Placed, layer: Placed, names: Sequence[str]) -> None:
    """Merges the part of a layer that a subchart sees: what is under its name, and its ancestors' `global`."""
    ancestors = []
    for name in names:
        ancestors.append(layer)
        layer = layer[name]
    _merge(values, layer)
    for ancestor in reversed(ancestors):
        if ancestor["global"].fields:
            _merge(values.maps_at(["global"], create=True)[0], ancestor["global"])


def _merge(values: Placed, layer: Placed) -> None:
    for key, change in layer.fields.items():
        if change.value is None and key in values.fields:
            values.remove(key, change.place)
        elif values[key].fields and type(change.value) is dict:
            _merge(values[key], change)
        else:
            values.fields[key] = change


def _nodes_of(layer: Values) -> Iterator[Placed]:
    place = layer.written or _NOWHERE
    if isinstance(layer.value, str):
        for path, text in ASSIGNMENT.findall(layer.value):
            yield Placed(_assigned(path, text, layer.option), pinned(place))
        return
    written = dig(place.document.value, place.path)
    if type(written) is str:
        place = next((inner for _, inner in embedded(written, place)), pinned(place))
    yield Placed(layer.value, place)


def _assigned(path: str, text: str, option: str) -> JSON:
    """`a.b=c` as a map. Lists are not worked out: all of a list counts as set."""
    value: JSON = _CONSTANTS.get(text, text) if option == "--set" else text
    if text.startswith("{") or "[" in path or option not in ("--set", "--set-string"):
        value = OPAQUE
    for key in reversed(_KEY.findall(path.partition("[")[0])):
        value = {key.replace("\\", ""): value}
    return value
