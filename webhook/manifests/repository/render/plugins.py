"""The configurations under `generators`, `transformers` and `validators`. Only kustomize's built-in ones are run."""

from collections.abc import Iterator
from typing import Final

from webhook.base.data import EACH_ITEM, Path, dig, expand
from webhook.documents import Document
from webhook.documents.place import Place
from webhook.manifests.repository.files.reading import mistake, parse_unquoted
from webhook.manifests.repository.model import NotRenderedError
from webhook.manifests.repository.packages.fields import (
    GENERATOR,
    GENERATOR_PATHS,
    HELM_CHART,
    PLUGINS,
    in_usual_case,
    keys,
)
from webhook.manifests.repository.packages.kustomization import Kustomization, Reference, is_inline

INFLATOR: Final = "HelmChartInflationGenerator"
_SHAPE: Final = keys("path paths targetFilePath", replacements=keys("path"), **{**GENERATOR, **HELM_CHART})
_PATHS: Final[tuple[Path, ...]] = (
    ("path",),
    ("paths", EACH_ITEM),
    ("targetFilePath",),
    ("replacements", EACH_ITEM, "path"),
    *GENERATOR_PATHS,
)


def inline_configurations(kustomization: Kustomization) -> Iterator[tuple[Path, str]]:
    for field in PLUGINS:
        for path, text in expand(kustomization.value, (field, EACH_ITEM)):
            if type(text) is str and is_inline(text):
                yield path, text


def read_configurations(data: bytes | str, file: str, owner: Kustomization) -> list[Kustomization]:
    """The configurations in a text. Each names files from its owner's folder, and so is read as a kustomization."""
    documents = [item for document in parse_unquoted(data, file) for item in document.items()]
    return [Kustomization(owner.folder, file, d, in_usual_case(d.value, _SHAPE, Place(d))) for d in documents]


def check_built_in(configuration: Kustomization, asked: Place) -> None:
    """Raises `NotRenderedError` for a plugin that is a program or a container."""
    value, document = configuration.value, configuration.document
    kind = dig(value, ("kind",))
    if type(kind) is not str or kind.endswith("List") or _has_merge_key(document):
        raise mistake(asked, "this is not the configuration of a generator or transformer")
    if value.get("apiVersion") != "builtin":
        help = "render elsewhere and pipe the result to admit check -"
        raise mistake(asked, f"the kustomize plugin {kind} is not run", help, NotRenderedError)


def files_of(configuration: Kustomization) -> list[Reference]:
    return list(configuration.find_references(_PATHS)) if type(configuration.value) is dict else []


def _has_merge_key(document: Document) -> bool:
    """kustomize prints a configuration and reads it again. A quoted `<<` then merges, and could hide a path."""
    maps = [document.value, *(each for _, each in expand(document.value, ("replacements", EACH_ITEM)))]
    return any(type(each) is dict and "<<" in each for each in maps)
