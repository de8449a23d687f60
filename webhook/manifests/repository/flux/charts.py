"""Finds the chart of a HelmRelease, and the values files that its HelmChart puts in place of the chart's own."""

import os

from webhook.base.text import as_text
from webhook.documents import read_bytes
from webhook.documents.files import CHART
from webhook.documents.place import Place
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.files.reading import parse_unquoted
from webhook.manifests.repository.flux.objects import SOURCES, find_beside, known, read_spec, spec_place, title_of
from webhook.manifests.repository.flux.sources import find_source
from webhook.manifests.repository.flux.specs import ChartSpec, ObjectReference, ReleaseSpec, SourceSpec
from webhook.manifests.repository.flux.trees import SourceTree, lacking, to_name
from webhook.manifests.repository.model import ChartBuild, Deployed, NotRenderedError, RemoteChart, Values
from webhook.manifests.repository.packages.chart import values_of


def chart_of(spec: ReleaseSpec, release: Manifest, deployed: Deployed) -> ChartBuild:
    """A build of the chart, with none of the release's own settings."""
    place, reference = spec_place(release), spec.chart_ref
    if spec.chart and not reference:
        return _from_spec(spec.chart.spec, release, place.at("chart", "spec"), deployed)
    if spec.chart or not reference:
        raise place.error('a HelmRelease needs either "chart" or "chartRef"', key=True)
    place = place.at("chartRef")
    if reference.kind == "ExternalArtifact":
        source = find_source(reference, release, place, deployed)
        return ChartBuild(chart=_local_chart(source, ".", place), written=place)
    if known(reference.kind, place, "the chart's kind") not in ("OCIRepository", "HelmChart"):
        help = "use OCIRepository, HelmChart or ExternalArtifact"
        raise place.error(f'a chart cannot be of kind "{reference.kind}"', help)
    found = _required(reference, release, place, deployed)
    if reference.kind == "HelmChart":
        return _from_spec(read_spec(found, ChartSpec), found, spec_place(found), deployed)
    oci = read_spec(found, SourceSpec)
    url, _, name = _url_of(oci, found).rpartition("/")
    version = as_text(oci.ref.digest or oci.ref.semver or oci.ref.tag)
    return _remote(RemoteChart(url, name, version), place)


def _from_spec(spec: ChartSpec, owner: Manifest, place: Place, deployed: Deployed) -> ChartBuild:
    files = [(each, place.at("valuesFiles", index)) for index, each in enumerate(spec.values_files)]
    if spec.values_file:
        files.insert(0, (spec.values_file, place.at("valuesFile")))
    if spec.source_ref.kind == "HelmRepository":
        found = _required(spec.source_ref, owner, place.at("sourceRef"), deployed)
        chart = RemoteChart(_url_of(read_spec(found, SourceSpec), found), spec.chart, as_text(spec.version))
        if files and spec.ignore_missing_values_files:
            message = f"{title_of(owner)} takes optional values files from inside the remote chart {chart.name}"
            raise NotRenderedError(files[0][1].problem(message, "list only those that it has"))
        build = _remote(chart, place.at("chart"))
        build.values = [Values(to_name(known(name, at, "the values file")), at, "--values") for name, at in files]
        build.own_values = not files
        return build
    source = find_source(spec.source_ref, owner, place.at("sourceRef"), deployed)
    build = ChartBuild(chart=_local_chart(source, spec.chart, place.at("chart")), written=place.at("chart"))
    layers: list[Values] = []
    for name, written in files:
        path = source.locate(to_name(known(name, written, "the values file")))
        if path and os.path.isfile(path):
            layers += map(values_of, parse_unquoted(read_bytes(path), path)[:1])
            build.own_values = False
        elif not spec.ignore_missing_values_files:
            error = written.error(f'the source has no file "{name}"', "the path starts at the root of sourceRef")
            raise lacking(source, to_name(name), error)
    build.values = layers
    return build


def _remote(chart: RemoteChart, place: Place) -> ChartBuild:
    known(f"{chart.name} {chart.version}", place, "the chart's name or version")
    return ChartBuild(chart=chart, written=place)


def _local_chart(source: SourceTree, path: str, place: Place) -> str:
    found = source.locate(to_name(known(path, place, "the chart's path")))
    if found is None or (os.path.isdir(found) and not os.path.exists(os.path.join(found, CHART))):
        error = place.error(f'the source has no chart at "{path}"', "the path starts at the root of the source")
        raise lacking(source, to_name(path), error)
    return found


def _required(reference: ObjectReference, owner: Manifest, place: Place, deployed: Deployed) -> Manifest:
    name = known(reference.name, place, "the source's name")
    if found := find_beside(owner, deployed, SOURCES, reference.kind, name, reference.namespace):
        return found
    message = f"{title_of(owner)} has a remote chart from {reference.kind} {name}, which is not among the objects"
    raise NotRenderedError(place.problem(message, "check it together with that object and --fetch"))


def _url_of(spec: SourceSpec, source: Manifest) -> str:
    place = spec_place(source).at("url")
    if not spec.url:
        raise place.error('"url" is missing', key=True)
    return known(spec.url, place, f"the address of {title_of(source)}").rstrip("/")
