"""The fields of a kustomization: how each is spelled, since kustomize ignores case, and which of them name files."""

from collections.abc import Mapping
from typing import Final, TypeAlias

from webhook.base.data import EACH_ITEM, JSON, Path
from webhook.documents.place import Place
from webhook.manifests.repository.files.reading import mistake

#: The keys of a map, each with the keys of its own value or items.
Shape: TypeAlias = Mapping[str, "Shape"]
#: The fields whose items may be folders.
BASES: Final = ("resources", "bases", "components")
#: The fields whose items are the configurations of plugins: inline, in a file, or built from a folder.
PLUGINS: Final = ("generators", "transformers", "validators")
#: The field that generates each kind.
GENERATORS: Final = {"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}
#: With these values of `behavior`, a generator changes the object of another.
CHANGES_ANOTHER: Final = ("merge", "replace")


def keys(names: str, **nested: Shape) -> Shape:
    return {**{name: {} for name in names.split()}, **nested}


GENERATOR: Final = keys("name namespace behavior files envs env literals", options=keys("annotations"))
HELM_CHART: Final = keys(
    "name version repo releaseName nameTemplate namespace valuesFile valuesInline valuesMerge additionalValuesFiles"
    " includeCRDs skipHooks skipTests apiVersions kubeVersion chartHome"
)
_TARGET: Final = keys("group version kind name namespace labelSelector annotationSelector")
_PATCH: Final = keys("path patch options", target=_TARGET)
LISTS: Final = keys(
    " ".join((*BASES, *PLUGINS, "crds configurations patchesStrategicMerge vars buildMetadata")),
    patches=_PATCH,
    patchesJson6902=_PATCH,
    replacements=keys("path source targets"),
    images=keys("name newName newTag digest tagSuffix"),
    imageTags=keys("name newName newTag digest"),
    replicas=keys("name count"),
    labels=keys("pairs includeSelectors includeTemplates fields"),
    configMapGenerator=GENERATOR,
    secretGenerator=GENERATOR,
    helmCharts=HELM_CHART,
    helmChartInflationGenerator=keys(
        "chartName chartVersion chartRepoUrl chartHome values valuesLocal valuesMerge releaseName releaseNamespace"
    ),
)
SHAPE: Final = keys(
    "apiVersion kind namespace namePrefix nameSuffix commonLabels commonAnnotations openapi",
    helmGlobals=keys("chartHome"),
    **LISTS,
)
GENERATOR_PATHS: Final[tuple[Path, ...]] = (("files", EACH_ITEM), ("envs", EACH_ITEM), ("env",))
PATHS: Final[tuple[Path, ...]] = (
    *((field, EACH_ITEM) for field in (*BASES, *PLUGINS, "crds", "configurations", "patchesStrategicMerge")),
    *((field, EACH_ITEM, "path") for field in ("patches", "patchesJson6902", "replacements")),
    *((field, EACH_ITEM, *rest) for field in GENERATORS.values() for rest in GENERATOR_PATHS),
    ("openapi", "path"),
)


def in_usual_case(value: JSON, shape: Shape, place: Place) -> JSON:
    """A copy of a value in which each key that `shape` has, in whatever case, is spelled as it is there."""
    if shape and type(value) is list:
        return [in_usual_case(item, shape, place.at(index)) for index, item in enumerate(value)]
    if not shape or type(value) is not dict:
        return value
    usual = {} if value.keys() <= shape.keys() else {name.casefold(): name for name in shape}
    result = {}
    for key, member in value.items():
        name = usual.get(key.casefold()) or key
        if name in result:
            raise mistake(place.at(key), f"{name} is given twice", "these keys ignore case")
        result[name] = in_usual_case(member, shape.get(name, {}), place.at(key))
    return result
