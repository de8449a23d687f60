"""Builds a kustomization with kustomize, and names each object after the file that first defines it."""

import os
import re
from collections.abc import Sequence
from typing import Final

from msgspec.structs import replace

from webhook.documents import Chunk, split
from webhook.manifests.repository.files.reading import mistake
from webhook.manifests.repository.model import Edit, KustomizeBuild, Output
from webhook.manifests.repository.packages.kustomization import Kustomization, kustomization_file, listing
from webhook.manifests.repository.render.bounds import Bounds
from webhook.manifests.repository.render.kustomization_copy import FROM_HELM, KustomizationCopier
from webhook.manifests.repository.render.marks import MARK, take_mark
from webhook.manifests.repository.render.workspace import Workspace
from webhook.manifests.repository.trace import trace_kustomization, trace_post_renderer

_ORIGINS: Final = "originAnnotations"
_ORIGIN: Final = "config.kubernetes.io/origin"
#: kustomize prints every object in one layout, so its annotations can be found without parsing it.
_ANNOTATIONS = re.compile(r"(?m)^metadata:\n(?:(?:  .*)?\n)*?(  annotations:\n((?:(?:    .*)?\n)*))").search
_ANNOTATION = re.compile(r"(?m)^    (\S+):.*\n(?:      .*\n)*")


def kustomize(build: KustomizeBuild, bounds: Bounds, workspace: Workspace) -> Output:
    copier = KustomizationCopier(workspace)
    top = _top_of(build, bounds)
    chunks = _chunks(top, copier.copy(top, bounds), copier, workspace)
    return Output(chunks, trace_kustomization(top, copier.inflated))


def post_render(before: Output, edits: Sequence[Edit], bounds: Bounds, workspace: Workspace) -> Output:
    """A kustomization of helm's output."""
    if not edits:
        return before
    copier, written = KustomizationCopier(workspace), edits[0].written.document
    top = Kustomization(os.path.dirname(written.file) or ".", written.file, written, {}).with_edits(edits)
    objects = copier.copy_chunks(before.chunks, written.file)
    chunks = _chunks(top, copier.copy(top, bounds, extra=[objects]), copier, workspace)
    return Output(chunks, trace_post_renderer(top, before), before.unseen)


def _top_of(build: KustomizeBuild, bounds: Bounds) -> Kustomization:
    """The kustomization that a build starts from, with the deployer's edits."""
    if build.resources is None:
        return bounds.kustomization(build.folder).with_edits(build.edits)
    return listing(build.folder, build.resources).with_edits(build.edits)


def _chunks(top: Kustomization, copy: str, copier: KustomizationCopier, workspace: Workspace) -> list[Chunk]:
    asked = top.value.get("buildMetadata") or []
    if type(asked) is not list:
        raise mistake(top.place("buildMetadata"), "buildMetadata must be a list")

    def build() -> list[Chunk]:
        chunks = split(copier.build(copy, top.file), "")
        for chunk in chunks:
            _name(chunk, asked, top.folder, workspace)
        return chunks

    # An object loses its mark if a generator merges into it, or a patch replaces it as a whole.
    if copier.marks_all and not asked:
        chunks = build()
        if all(chunk.file for chunk in chunks):
            return chunks
    copier.write(copy, copier.written[copy] | {"buildMetadata": [*asked, _ORIGINS]})
    return [replace(chunk, file=chunk.file or top.file) for chunk in build()]


def _name(chunk: Chunk, asked: list[str], folder: str, workspace: Workspace) -> None:
    """Gives an object the file that its mark or origin names, and takes out what the user did not ask for."""
    text, mark = take_mark(chunk.text)
    if found := _ANNOTATIONS(text):
        annotations = {each[1]: each[0] for each in _ANNOTATION.finditer(found[2])}
        mark = mark or annotations.get(MARK) or annotations.get(_ORIGIN, "")
        kept = found[2]
        for key in (MARK, FROM_HELM) if _ORIGINS in asked else (MARK, FROM_HELM, _ORIGIN):
            kept = kept.replace(annotations.get(key, ""), "", 1)
        kept = workspace.translate(kept, folder) if asked else kept
        text = text[: found.start(1)] + (kept and f"  annotations:\n{kept}") + text[found.end(1) :]
    source = workspace.source_in(mark) or ""
    chunk.text, chunk.file = text, (source and "configuredIn: " in mark and kustomization_file(source)) or source
