"""What Flux deploys: the entry points that its Kustomizations, HelmReleases and bootstrap folders stand for."""

from typing import Final

from webhook.manifests.repository.flux.kustomization import bootstrap, follow_kustomization
from webhook.manifests.repository.flux.release import follow_release
from webhook.manifests.repository.model import Follow

FOLLOWERS: Final[dict[tuple[str, str], Follow]] = {
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): follow_kustomization,
    ("helm.toolkit.fluxcd.io", "HelmRelease"): follow_release,
}

__all__ = ["FOLLOWERS", "bootstrap"]
