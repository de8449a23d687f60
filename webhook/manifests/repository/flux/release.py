"""The entry point for a Flux HelmRelease."""

from hashlib import sha256
from typing import Final

from webhook.base.errors import InputError
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.flux.charts import chart_of
from webhook.manifests.repository.flux.objects import (
    destination_of,
    known,
    metadata_of,
    read_spec,
    spec_place,
    title_of,
)
from webhook.manifests.repository.flux.overrides import edits_of, metadata_setter
from webhook.manifests.repository.flux.specs import ReleaseSpec
from webhook.manifests.repository.flux.values import ReleaseValues
from webhook.manifests.repository.model import ChartBuild, Deployed, EntryPoint, NotRenderedError, values_files

_LONGEST_NAME: Final = 53


def follow_release(deployer: Manifest, deployed: Deployed) -> list[EntryPoint | InputError]:
    spec = read_spec(deployer, ReleaseSpec)
    build = chart_of(spec, deployer, deployed)
    point = EntryPoint(name=title_of(deployer), build=build, deployer=deployer, destination=destination_of(deployer))
    try:
        _configure(point, build, spec, deployer, deployed)
    except InputError as error:
        # The entry point still covers the chart, which would otherwise be judged with its default values.
        point.buildable = False
        if not isinstance(error, NotRenderedError):
            return [point, error]
        point.unseen = error.problems
    return [point]


def _configure(point: EntryPoint, build: ChartBuild, spec: ReleaseSpec, release: Manifest, deployed: Deployed) -> None:
    place, actions = spec_place(release), (spec.install, spec.upgrade)
    build.release = _release_name(spec, release)
    point.namespace = spec.target_namespace or metadata_of(release, "namespace")
    build.namespace = known(point.namespace, place, "the release's namespace") or deployed.options.namespace
    # Flux creates a chart's CRDs on installing, and by default leaves them alone on upgrading.
    skipped = spec.install.skip_crds or spec.install.crds == "Skip"
    build.with_crds = not skipped or spec.upgrade.crds not in ("", "Skip")
    build.with_hooks = not all(action.disable_hooks for action in actions)
    build.with_tests = spec.test.enable
    renderers = (
        edits_of(each.kustomize, place.at("postRenderers", index, "kustomize"))
        for index, each in enumerate(spec.post_renderers)
    )
    build.post_renderers = [edits for edits in renderers if edits]
    values = ReleaseValues(spec, release, deployed)
    build.values = [*build.values, *values.layers]
    point.unseen = values.unseen
    point.buildable, build.switches = values.buildable, frozenset(values.switches)
    build.partly_known = frozenset(values.partly_known)
    point.reads = values_files(build)
    point.has_unknowns = bool(values.unseen) or values.partial
    point.amend = metadata_setter(spec.common_metadata)


def _release_name(spec: ReleaseSpec, release: Manifest) -> str:
    name = spec.release_name or "-".join(filter(None, (spec.target_namespace, metadata_of(release, "name"))))
    if not name:
        raise InputError(release.problem(("metadata", "name"), "a HelmRelease needs a name"))
    if len(known(name, spec_place(release), "the release's name")) <= _LONGEST_NAME:
        return name
    return f"{name[:40]}-{sha256(name.encode(errors='replace')).hexdigest()[:12]}"
