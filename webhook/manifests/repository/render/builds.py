"""Turns each sort of build into its output."""

import tempfile

from webhook.documents import decode, split
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.model import Build, FilesBuild, KustomizeBuild, Output, RenderOptions
from webhook.manifests.repository.render.bounds import Bounds
from webhook.manifests.repository.render.helm import template
from webhook.manifests.repository.render.kustomize import kustomize, post_render
from webhook.manifests.repository.render.workspace import Workspace


def render(build: Build, repository: Repository, options: RenderOptions) -> Output:
    """What a build deploys. Raises `InputError` or `NotRenderedError`. Builds can run in several threads at once."""
    bounds = Bounds(repository.contains, real=repository.real)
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
