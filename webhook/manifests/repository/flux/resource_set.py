"""The Flux Operator's ResourceSet, whose templates only the operator expands."""

from webhook.base.errors import InputError
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.flux.objects import spec_place, title_of
from webhook.manifests.repository.model import Deployed, NotRenderedError


def follow_resource_set(deployer: Manifest, deployed: Deployed) -> list[InputError]:
    message = f"{title_of(deployer)} makes objects from templates that Admit does not expand"
    help = "pipe `flux-operator build resourceset` into `admit check -`"
    return [NotRenderedError(spec_place(deployer).problem(message, help, key=True))]
