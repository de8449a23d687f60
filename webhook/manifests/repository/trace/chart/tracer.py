"""Finds the template and the values of an object that helm printed."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Final

from webhook.base.data import Path
from webhook.documents import Chunk, Document, Location, decode
from webhook.manifests.repository.model import Trace, Values
from webhook.manifests.repository.trace.chart.matching import DocumentFinder, find_field
from webhook.manifests.repository.trace.chart.outline import Outline
from webhook.manifests.repository.trace.chart.values import ChartFiles, merged_values
from webhook.manifests.repository.trace.placed import Placed
from webhook.manifests.repository.trace.traced import Traced

_SOURCE: Final = re.compile(r"# Source: [^/\n]+((?:/charts/[^/\n]+)*)/((?:templates|crds)/.+)").match


def trace_chart(chart: ChartFiles, layers: Sequence[Values]) -> Trace:
    """A template in a package has no lines in the repository, but the values that it is given do."""

    def charts_down_to(names: tuple[str, ...]) -> list[ChartFiles]:
        charts = [chart]
        for name in names:
            if name not in charts[-1].subcharts:
                return []
            charts.append(charts[-1].subcharts[name])
        return charts

    @cache
    def values_of(names: tuple[str, ...]) -> Placed:
        return merged_values(charts_down_to(names), names, layers)

    @cache
    def finder_for(names: tuple[str, ...], template: str) -> DocumentFinder:
        text = decode(charts_down_to(names)[-1].files.get(template, b""))
        return DocumentFinder(Outline(text, values_of(names)).documents)

    def trace(chunk: Chunk, document: Document) -> Document:
        actual, file, source = document.value, chunk.file, _SOURCE(chunk.text)

        def locate(path: Path) -> Location:
            names = tuple(source[1].split("/charts/")[1:]) if source else ()
            charts = charts_down_to(names)
            part = source and charts and finder_for(names, source[2]).find(actual)
            if not (source and part):
                return Location(file)
            line, values = find_field(part, actual, path)
            values = values if values and values.line else None
            if not charts[-1].is_folder or charts[-1].source_of(source[2]) != file:
                line = values.line if values and values.file == file else 0
            return Location(file, line, values=values)

        return Traced(actual, file, locate)

    return trace
