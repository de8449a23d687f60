"""Objects of other tools that install a chart. Admit does not follow them, and so must name them."""

from typing import Final

from webhook.base.data import dig
from webhook.base.errors import InputError
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.model import Deployed, Follow, NotRenderedError


def _not_followed(installer: Manifest, deployed: Deployed) -> list[InputError]:
    name = dig(installer.named, ("metadata", "name"))
    title = f"{installer.value['kind']} {name}" if type(name) is str else installer.value["kind"]
    message = f"{title} installs a chart, and Admit does not follow {installer.value['apiVersion']}"
    return [NotRenderedError(installer.problem(("kind",), message, "pipe `helm template` into `admit check -`"))]


#: Those of k3s and RKE2, of Flux's first version, and of Crossplane.
FOLLOWERS: Final[dict[tuple[str, str], Follow]] = dict.fromkeys(
    [("helm.cattle.io", "HelmChart"), ("helm.fluxcd.io", "HelmRelease"), ("helm.crossplane.io", "Release")],
    _not_followed,
)
