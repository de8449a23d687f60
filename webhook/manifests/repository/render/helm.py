"""Renders a chart with `helm template`."""

import os
import re
from typing import Final

from msgspec.structs import replace

from webhook.base.errors import InputError, Problem
from webhook.documents import Chunk, split
from webhook.documents.files import CHART
from webhook.kube.kinds import join_api_version
from webhook.kube.schema.table import KINDS
from webhook.manifests.repository.files.reading import mistake
from webhook.manifests.repository.model import ChartBuild, NotRenderedError, Output, Values
from webhook.manifests.repository.render.bounds import Bounds
from webhook.manifests.repository.render.chart_copy import ChartCopier, ChartCopy
from webhook.manifests.repository.render.failures import HELM_FAILED, helm_problem
from webhook.manifests.repository.render.programs import LimitError, ProgramError, installed
from webhook.manifests.repository.render.stand_ins import StandIns
from webhook.manifests.repository.render.workspace import Workspace, as_yaml
from webhook.manifests.repository.trace import trace_chart

_ASSIGNMENTS: Final = ("--set", "--set-string", "--set-literal")
#: A cluster tells a chart of its kinds, as in `Has "policy/v1/PodDisruptionBudget"`, but `helm template` does not.
_BUILT_IN_KINDS: Final = ",".join(
    f"{join_api_version(each.group, version)}/{each.kind}" for each in KINDS.values() for version in each.types
)
_SOURCE = re.compile(r"# Source: (?:(?!crds/)[^/\n]+/|crds/(?=templates/|crds/))?(.+)").match
_HELP: Final = "install it, or render elsewhere and pipe the result in: helm template FOLDER | admit check -"


def template(build: ChartBuild, bounds: Bounds, workspace: Workspace) -> Output:
    """helm's output, before any post-renderer. Each chunk is named after its template."""
    copy = ChartCopier(workspace, bounds).copy(build.chart, build.written)
    if build.switches and copy.branches_on(build.switches):
        raise InputError(Problem("the chart has a condition or loop on an unknown value", "", copy.source_of(CHART)))
    compared = next(copy.comparisons(build.partly_known), None) if build.partly_known else None
    help = "set its variables in postBuild"
    unseen = (
        [Problem(f'the chart compares "{compared[1]}", which is partly unknown', help, compared[0])] if compared else []
    )
    try:
        printed = _run(build, copy, bounds, workspace)
    except ProgramError as error:
        raise NotRenderedError(*unseen) if unseen else _failure(error, build, copy, bounds, workspace) from None
    return Output(_named(split(printed, ""), copy, bounds), trace_chart(_as_given(build, copy), build.values), unseen)


def _run(build: ChartBuild, copy: ChartCopy, bounds: Bounds, workspace: Workspace) -> str:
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
    helm = installed(["helm"], copy.source_of(CHART), _HELP)
    return workspace.run([helm, "template", *options, "--", build.release, _as_given(build, copy).add_to(workspace)])


def _as_given(build: ChartBuild, copy: ChartCopy) -> ChartCopy:
    """The chart without its values.yaml, if the build's values stand in place of that."""
    return replace(copy, files={n: data for n, data in copy.files.items() if build.own_values or n != "values.yaml"})


def _failure(error: ProgramError, build: ChartBuild, copy: ChartCopy, bounds: Bounds, space: Workspace) -> InputError:
    """helm's error, less all that it says only because of a secret value."""
    problem = helm_problem(error, copy, space)
    if isinstance(error, LimitError):
        return InputError(problem)
    stand_ins = StandIns(copy.files, build.values, str(error))
    said = first = problem.message.removeprefix(HELM_FAILED)
    if stand_ins.replaced_any:
        again = HELM_FAILED
        try:
            _run(replace(build, values=stand_ins.layers), replace(copy, files=stand_ins.files), bounds, space)
        except ProgramError as other:
            again = helm_problem(other, copy, space).message
        said = said if again == problem.message else stand_ins.shown(said, again)
    if (said := stand_ins.literals.hide(said, is_vetted=stand_ins.with_literals)) == first:
        return InputError(problem)
    help = "what may come from a secret value is left out; `helm template` shows it"
    return InputError(replace(problem, message=HELM_FAILED + said, help=help))


def _option(layer: Values, copy: ChartCopy, bounds: Bounds, workspace: Workspace) -> str:
    """The option that gives helm a layer of values."""
    source = layer.written.document.file if layer.written else "the values"

    def as_file(data: bytes) -> str:
        return os.path.join(workspace.folder, workspace.put(workspace.folder, data, source))

    if not isinstance(layer.value, str):
        return f"--values={as_file(as_yaml(layer.value))}"
    key, _, value = layer.value.partition("=")
    if layer.option in _ASSIGNMENTS:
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
