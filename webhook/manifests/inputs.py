"""From paths to objects."""

import os
from collections.abc import Callable, Iterable, Sequence

from webhook.base.errors import InputError, Problem, raise_all
from webhook.documents import SUFFIXES, decode
from webhook.documents.files import STDIN, read_stdin
from webhook.manifests.gathered import Inputs, Strays
from webhook.manifests.manifest import Manifest
from webhook.manifests.pieces import cut, forgotten_separator
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.graph.survey import Survey
from webhook.manifests.repository.model import Renderer, RenderOptions


def gather(
    paths: Sequence[str],
    options: RenderOptions | None = None,
    *,
    exclude: Sequence[str] = (),
    changed: Sequence[str] | None = None,
    follow: bool = True,
    renderer: Renderer | None = None,
    progress: Callable[[str], None] = lambda text: None,
) -> Inputs:
    """Reads files, folders and `-`, and builds their entry points. With `follow`, deployers add theirs.

    With `changed`, which may have files of any sort and deleted ones, only what those files reach is to be judged.
    `renderer` stands in for `render`, and `progress` is told how far the builds are.
    """
    inputs = Inputs()
    if "-" in paths:
        inputs.pieces += cut(decode(read_stdin()), STDIN)
    for repository in Repository.all_around([path for path in paths if path != "-"], exclude):
        survey = Survey(repository, inputs, changed)
        if survey.has_packages or (follow and survey.with_deployers):
            from webhook.manifests.repository.graph.collect import add_deployed  # Plain files save these imports.

            add_deployed(survey, options or RenderOptions(), follow, renderer, progress)
        else:
            for file in survey.loose:
                survey.add_loose(file)
        inputs.warnings += repository.warnings
    inputs.warnings += dict.fromkeys(filter(None, map(forgotten_separator, inputs.pieces)))
    return inputs


def no_objects(paths: Iterable[str]) -> Problem:
    paths = [STDIN if path == "-" else path for path in paths]
    folders = any(map(os.path.isdir, paths))
    help = f"in a folder, only {', '.join(SUFFIXES)} files and their templates are read" if folders else ""
    shown = [*paths[:5], "..."] if len(paths) > 5 else paths
    return Problem(f"no Kubernetes objects found in {', '.join(shown)}", help)


def load_objects(paths: Iterable[str | os.PathLike[str]], *, empty_lists: bool = False) -> list[Manifest]:
    """Every object in files, folders and `-`, as written. Raises `InputError` for all that is wrong, or for none found.

    `empty_lists` also returns each list that has no items, which is how `OfflineLookups` is told that there are none.
    Deployers are not followed: in a dump of a cluster, they would lead to files that the cluster has not seen.
    """
    names = [os.fspath(path) for path in paths]
    inputs = gather(names, follow=False)
    manifests: list[Manifest] = []
    strays = Strays()
    for piece in inputs.pieces:
        found = piece.read()
        if empty_lists and not found and piece.form == "manifest":
            found = [Manifest({"apiVersion": "v1", **d.value, "items": []}, d) for d in piece.chunk.documents()]
        for item in strays.sift(found, piece.chunk.file):
            if isinstance(item, Manifest):
                manifests.append(item)
            else:
                inputs.problems += item.problems
    raise_all(inputs.problems + inputs.not_rendered + strays.mistakes(inputs.optional))
    if names and not manifests:
        raise InputError(no_objects(names))
    return manifests
