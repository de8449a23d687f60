"""Builds a kustomization with kustomize, and names each object after the file that first defines it."""

import os
import re
from collections.abc import Sequence
from typing import Final

from msgspec.structs import replace

from webhook.documents import Chunk, split
from webhook.manifests.repository.model import Edit, KustomizeBuild, Output
from webhook.manifests.repository.packages.kustomization import Kustomization, kustomization_file, listing, mistake
from webhook.manifests.repository.render.bounds import Bounds
from webhook.manifests.repository.render.kustomization_copy import (
    FROM_HELM,
    KustomizationCopier,
)
from webhook.manifests.repository.render.workspace import Workspace
from webhook.manifests.repository.trace import trace_kustomization, trace_post_renderer

_ORIGINS: Final = "originAnnotations"
_ORIGIN: Final = "config.kubernetes.io/origin"
#: kustomize prints every object in one layout, so its annotations can be found without parsing it.
_ANNOTATIONS = re.compile(r"(?m)^metadata:\n(?:(?:  .*)?\n)*?(  annotations:\n((?:(?:    .*)?\n)*))").search
_ENTRY = re.compile(r"(?m)^    (\S+):.*\n(?:      .*\n)*")


def kustomize(build: KustomizeBuild, bounds: Bounds, workspace: Workspace) -> Output:
    copier = KustomizationCopier(workspace)
    top = top_of(build, bounds)
    chunks = _chunks(top, copier.copy(_with_origins(top), bounds), copier, workspace)
    return Output(chunks, trace_kustomization(top, copier.inflated))


def post_render(before: Output, edits: Sequence[Edit], bounds: Bounds, workspace: Workspace) -> Output:
    """A kustomization of helm's output."""
    if not edits:
        return before
    copier, written = KustomizationCopier(workspace), edits[0].written.document
    top = Kustomization(os.path.dirname(written.file) or ".", written.file, written, {}).with_edits(edits)
    objects = copier.copy_chunks(before.chunks, written.file)
    chunks = _chunks(top, copier.copy(_with_origins(top), bounds, extra=[objects]), copier, workspace)
    return Output(chunks, trace_post_renderer(top, before))


def top_of(build: KustomizeBuild, bounds: Bounds) -> Kustomization:
    """The kustomization that a build starts from, with the deployer's edits."""
    if build.resources is None:
        return bounds.kustomization(build.folder).with_edits(build.edits)
    return listing(build.folder, build.resources).with_edits(build.edits)


def _with_origins(top: Kustomization) -> Kustomization:
    asked = top.value.get("buildMetadata") or []
    if type(asked) is not list:
        raise mistake(top.place("buildMetadata"), "buildMetadata must be a list")
    return replace(top, value={**top.value, "buildMetadata": [*asked, _ORIGINS]})


def _chunks(top: Kustomization, copy: str, copier: KustomizationCopier, workspace: Workspace) -> list[Chunk]:
    chunks = split(copier.build(copy, top.file), top.file)
    asked = top.value.get("buildMetadata") or []
    unwanted = (FROM_HELM,) if _ORIGINS in asked else (FROM_HELM, _ORIGIN)
    for chunk in chunks:
        if not (found := _ANNOTATIONS(chunk.text)):
            continue
        kept = found[2]
        for entry in _ENTRY.finditer(found[2]):
            if entry[1] == _ORIGIN and (source := workspace.source_in(entry[0])):
                chunk.file = (kustomization_file(source) if "configuredIn: " in entry[0] else None) or source
            if entry[1] in unwanted:
                kept = kept.replace(entry[0], "", 1)
        kept = workspace.translate(kept, top.folder) if asked else kept
        chunk.text = chunk.text[: found.start(1)] + (kept and f"  annotations:\n{kept}") + chunk.text[found.end(1) :]
    return chunks
