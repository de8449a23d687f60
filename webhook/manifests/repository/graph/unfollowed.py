"""Objects that deploy others in ways that Admit does not follow, and so must name."""

from typing import Final

from webhook.base.data import dig
from webhook.base.errors import InputError
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.flux.objects import spec_place, title_of
from webhook.manifests.repository.model import Deployed, Follow, NotRenderedError


def _installer(installer: Manifest, deployed: Deployed) -> list[InputError]:
    name = dig(installer.named, ("metadata", "name"))
    title = f"{installer.value['kind']} {name}" if type(name) is str else installer.value["kind"]
    message = f"{title} installs a chart, and Admit does not follow {installer.value['apiVersion']}"
    return [NotRenderedError(installer.problem(("kind",), message, "pipe `helm template` into `admit check -`"))]


def _resource_set(deployer: Manifest, deployed: Deployed) -> list[InputError]:
    message = f"{title_of(deployer)} makes objects from templates that Admit does not expand"
    help = "pipe `flux-operator build resourceset` into `admit check -`"
    return [NotRenderedError(spec_place(deployer).problem(message, help, key=True))]


FOLLOWERS: Final[dict[tuple[str, str], Follow]] = {
    ("fluxcd.controlplane.io", "ResourceSet"): _resource_set,
    ("helm.cattle.io", "HelmChart"): _installer,
    ("helm.fluxcd.io", "HelmRelease"): _installer,
    ("helm.crossplane.io", "Release"): _installer,
}
