"""Turns each sort of build into its output."""

import os
import shlex
import tempfile

from msgspec.structs import replace

from webhook.documents import decode, split
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.model import (
    CHART,
    Build,
    ChartBuild,
    FilesBuild,
    KustomizeBuild,
    NotRenderedError,
    Output,
    RenderOptions,
)
from webhook.manifests.repository.packages.kustomization import kustomization_file
from webhook.manifests.repository.render.bounds import Bounds
from webhook.manifests.repository.render.helm import template
from webhook.manifests.repository.render.kustomize import kustomize, post_render
from webhook.manifests.repository.render.workspace import Workspace


def render(build: Build, repository: Repository, options: RenderOptions) -> Output:
    """What a build deploys. Raises `InputError` or `NotRenderedError`. Builds can run in several threads at once."""
    try:
        return _render(build, Bounds(repository.contains, real=repository.real), options)
    except NotRenderedError as error:
        way_out = f"or leave it out with --exclude {shlex.quote(_to_exclude(build, error, repository))}"
        raise NotRenderedError(*(replace(each, help=f"{each.help}, {way_out}") for each in error.problems)) from None


def _to_exclude(build: Build, error: NotRenderedError, repository: Repository) -> str:
    """A pattern that leaves out a build: its folder, or the file that asks for a remote chart."""
    if isinstance(build, KustomizeBuild):
        path, file = build.folder, kustomization_file(build.folder) or "*"
    elif isinstance(build, ChartBuild) and isinstance(build.chart, str):
        path, file = build.chart, CHART
    else:
        path = file = error.problems[0].file or "PATH"
    relative = os.path.relpath(path, repository.root)
    # No pattern matches the root itself.
    return f"/{os.path.basename(file)}" if relative == "." else relative


def _render(build: Build, bounds: Bounds, options: RenderOptions) -> Output:
    if isinstance(build, FilesBuild):
        chunks = [chunk for file in build.files for chunk in split(decode(bounds.read(file)), file)]
        return Output(chunks, lambda chunk, document: document)
    with tempfile.TemporaryDirectory(prefix="admit-build-") as folder:
        workspace = Workspace(folder, options)
        if isinstance(build, KustomizeBuild):
            return kustomize(build, bounds, workspace)
        output = template(build, bounds, workspace)
        for edits in build.post_renderers:
            output = post_render(output, edits, bounds, workspace)
        return output
