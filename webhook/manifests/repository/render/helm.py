"""Renders a chart with `helm template`."""

import os
import re
from typing import Final

from webhook.base.errors import InputError
from webhook.documents import Chunk, split
from webhook.documents.files import CHART
from webhook.kube.kinds import join_api_version
from webhook.kube.schema.table import KINDS
from webhook.manifests.repository.files.reading import mistake
from webhook.manifests.repository.model import ChartBuild, Output, Values
from webhook.manifests.repository.render.bounds import Bounds
from webhook.manifests.repository.render.chart_copy import ChartCopier, ChartCopy
from webhook.manifests.repository.render.failures import helm_failure
from webhook.manifests.repository.render.programs import ProgramError, installed
from webhook.manifests.repository.render.workspace import Workspace, as_yaml
from webhook.manifests.repository.trace import trace_chart

_ASSIGNMENTS: Final = ("--set", "--set-string", "--set-json", "--set-literal")
#: A cluster tells a chart of its kinds, as in `Has "policy/v1/PodDisruptionBudget"`, but `helm template` does not.
_BUILT_IN_KINDS: Final = ",".join(
    f"{join_api_version(each.group, version)}/{each.kind}" for each in KINDS.values() for version in each.types
)
_SOURCE = re.compile(r"# Source: (?:(?!crds/)[^/\n]+/|crds/(?=templates/|crds/))?(.+)").match
_HELP: Final = "install it, or render elsewhere and pipe the result in: helm template FOLDER | admit check -"


def template(build: ChartBuild, bounds: Bounds, workspace: Workspace) -> Output:
    """helm's output, before any post-renderer. Each chunk is named after its template."""
    copy = ChartCopier(workspace, bounds).copy(build.chart, build.written)
    file = copy.source_of(CHART)
    flags = {
        "--include-crds": build.with_crds,
        "--no-hooks": not build.with_hooks,
        "--skip-tests": not build.with_tests,
    }
    options = [f"--namespace={build.namespace}", *(flag for flag, wanted in flags.items() if wanted)]
    api_versions = (_BUILT_IN_KINDS, *build.api_versions, *workspace.options.api_versions)
    options += [f"--api-versions={each}" for each in api_versions]
    if version := build.kube_version or workspace.options.kube_version:
        options.append(f"--kube-version={version}")
    options += [_option(layer, copy, bounds, workspace) for layer in build.values]
    if not build.own_values:
        copy.files.pop("values.yaml", None)
    command = [installed(["helm"], file, _HELP), "template", *options, "--", build.release, copy.add_to(workspace)]
    try:
        chunks = split(workspace.run(command), file)
    except ProgramError as error:
        raise helm_failure(error, copy, file, workspace) from None
    return Output(_named(chunks, copy, bounds), trace_chart(copy, build.values))


def _option(layer: Values, copy: ChartCopy, bounds: Bounds, workspace: Workspace) -> str:
    """The option that gives helm a layer of values."""
    source = layer.written.document.file if layer.written else "the values"

    def as_file(data: bytes) -> str:
        return os.path.join(workspace.folder, workspace.put(workspace.folder, data, source))

    workspace.secrets.settings.append(layer.value)
    if not isinstance(layer.value, str):
        return f"--values={as_file(as_yaml(layer.value))}"
    key, _, value = layer.value.partition("=")
    if layer.option in _ASSIGNMENTS:
        workspace.secrets.settings.append({key: value})
        return f"{layer.option}={layer.value}"
    # After a comma, helm would take more of the text for a file to read.
    if layer.option == "--set-file" and not re.search(r"[,{]|\\$", key):
        return f"--set-file={key}={as_file(bounds.read(value, layer.written))}"
    if layer.option == "--values" and (name := os.path.normpath(layer.value)) in copy.files:
        return f"--values={as_file(copy.files[name])}"
    message = f"the chart has no file {layer.value}" if layer.option == "--values" else f"{key} cannot be set"
    raise mistake(layer.written, message) if layer.written else InputError(message)


def _named(chunks: list[Chunk], copy: ChartCopy, bounds: Bounds) -> list[Chunk]:
    file = copy.source_of(CHART)
    for chunk in chunks:
        # A file of CRDs has one comment for all its documents.
        if (source := _SOURCE(chunk.text)) and ".." not in source[1].split("/") and not source[1].startswith("/"):
            file = copy.source_of(source[1])
        chunk.file = bounds.asked.document.file if bounds.asked else file
    return chunks
