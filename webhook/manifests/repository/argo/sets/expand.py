"""An ApplicationSet's entry points: those of each Application that it generates."""

from collections.abc import Iterator
from functools import partial
from typing import Final

from msgspec import Struct

from webhook.base.data import JSON, Object, dig
from webhook.base.errors import InputError
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.argo.application import entry_points
from webhook.manifests.repository.argo.field import AppField
from webhook.manifests.repository.argo.sets.generators import Generators, kind_of
from webhook.manifests.repository.argo.sets.git import GitGenerators
from webhook.manifests.repository.argo.sets.placeholders import with_placeholders_in_values
from webhook.manifests.repository.argo.sets.rows import (
    ANY_CLUSTER,
    LIVE,
    MAX_APPLICATIONS,
    Row,
    check_count,
    is_live,
    needs_clusters,
)
from webhook.manifests.repository.argo.sets.templates import Templates
from webhook.manifests.repository.files.tree import is_within
from webhook.manifests.repository.model import ChartBuild, Deployed, EntryPoint

#: The parts of an Application that decide what it deploys. The rest of a template is not filled.
_DECISIVE: Final = {
    "metadata": {"name": None},
    "spec": {"source": None, "sources": None, "sourceHydrator": None, "destination": {"namespace": None}},
}


class _Spec(Struct, rename="camel"):
    generators: list[Object]
    template: Object
    go_template: bool = False
    template_patch: str = ""


def follow_set(manifest: Manifest, deployed: Deployed) -> list[EntryPoint | InputError]:
    spec = AppField.of(manifest.document).holding(manifest.value).at("spec")
    spec.require_known()
    go = spec.convert(_Spec).go_template
    git = GitGenerators(deployed.repository, manifest.file, go)
    generators = Generators(deployed, Templates(go, spec), git)
    found: list[EntryPoint | InputError] = []
    expanded: list[tuple[AppField, list[Row]]] = []
    count = 0
    for generator in spec.at("generators").items():
        try:
            [rows] = generators.rows(generator, [{}])
            expanded.append((_template(spec, generator), rows))
            count += len(rows)
        except InputError as error:
            found.append(error)
        if count > MAX_APPLICATIONS:
            break
    try:
        check_count(count, spec.at("generators"))
        jobs = [(template, row) for template, rows in expanded for row in rows]
        for application, patch in _filled(jobs, spec.at("templatePatch"), generators.templates):
            found += _follow(application, patch, generators.templates, manifest, deployed)
    except InputError as error:
        found.append(error)
    reads = sorted(git.reads)
    left_out = [*sorted(git.leaves_out), *_default_folder(spec, manifest, deployed)]
    for point in (each for each in found if isinstance(each, EntryPoint)):
        point.reads = [*point.reads, *reads] if point.reads else reads
        point.leaves_out = [*point.leaves_out, *left_out] if point.leaves_out else left_out
    # The rows of a set tend to fail alike.
    return list({tuple(each.problems) if isinstance(each, InputError) else each: each for each in found}.values())


def _template(spec: AppField, generator: AppField) -> AppField:
    """The set's template, overridden by what the generator's own sets."""
    own = generator.at(kind_of(generator), "template")
    template = spec.at("template").patched(own.holding(_without_blanks(own.convert(Object))))
    return template.holding(_only(template.value, _DECISIVE))


def _filled(
    jobs: list[tuple[AppField, Row]], patch: AppField, templates: Templates
) -> Iterator[tuple[AppField, AppField]]:
    """Each template and the set's `templatePatch`, filled from a row."""
    filled = templates.fill([([template.value, patch.value], row) for template, row in jobs])
    for (template, _), (application, text) in zip(jobs, filled, strict=True):
        yield template.holding(application), patch.holding(text)


def _follow(
    application: AppField, patch: AppField, templates: Templates, deployer: Manifest, deployed: Deployed
) -> list[EntryPoint | InputError]:
    try:
        if patch.value:
            if patch.value == LIVE:
                raise needs_clusters(patch, "this patch depends")
            changes = patch.parsed()
            application = application.patched(changes.holding(_only(changes.convert(Object), _DECISIVE)))
    except InputError as error:
        return [error]
    name = application.at("metadata", "name").value
    name = name.replace(LIVE, ANY_CLUSTER) if type(name) is str else "unnamed"
    spec = application.at("spec")
    follow = partial(entry_points, name, deployer=deployer, deployed=deployed, vet=partial(_vet, templates))
    guess = with_placeholders_in_values(spec.value) if is_live(spec.value) else spec.value
    if guess == spec.value:
        return follow(spec)
    found = follow(spec.holding(guess))
    if any(type(each) is InputError for each in found):  # A placeholder may be what broke the values.
        return follow(spec)
    unseen = needs_clusters(spec, "some values depend").problems
    for point in found:
        if isinstance(point, EntryPoint) and isinstance(point.build, ChartBuild) and point.buildable:
            point.unseen, point.has_unknowns = unseen, True
    return found


def _vet(templates: Templates, field: AppField) -> None:
    """Raises `NotRenderedError` if the parameters did not settle a field."""
    if is_live(field.value):
        raise needs_clusters(field, "this source depends")
    # Deeper down, as in a chart's values, such text is deployed as it is.
    if type(field.value) is str and templates.is_unfilled(field.value):
        raise field.not_rendered("this ApplicationSet uses a parameter that no generator gives", "correct its name")
    if type(field.value) is str and field.value.startswith("map["):
        remedy = "name one of its keys, as in {{.path.path}}"
        raise field.not_rendered("this ApplicationSet prints a map where it needs text", remedy)


def _default_folder(spec: AppField, deployer: Manifest, deployed: Deployed) -> list[str]:
    """The folder in the set's own template, if every generator's template puts another in its place."""
    path = ("template", "spec", "source", "path")
    bodies = [[body for key, body in each.items() if key != "selector"] for each in spec.at("generators").value]
    default = spec.at(*path).value
    if type(default) is not str or not all(dig(each, (0, *path)) for each in bodies):
        return []
    folder = deployed.repository.resolve(default, deployer.file)
    return [folder] if folder and not is_within(deployer.file, folder) else []


def _only(value: JSON, wanted: JSON) -> JSON:
    if wanted is None or type(value) is not dict:
        return value
    return {key: _only(child, wanted[key]) for key, child in value.items() if key in wanted}


def _without_blanks(value: Object) -> Object:
    """A generator's template without the empty values that its schema requires, which override nothing."""
    pruned = {key: _without_blanks(child) if type(child) is dict else child for key, child in value.items()}
    return {key: value[key] if key == "valuesObject" else child for key, child in pruned.items() if child}
