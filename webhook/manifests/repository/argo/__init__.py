"""What Argo CD deploys: Applications, and the ApplicationSets that can be expanded without a cluster."""

from typing import Final

from webhook.manifests.repository.argo.application import follow_application
from webhook.manifests.repository.argo.sets.expand import follow_set
from webhook.manifests.repository.model import Follow

FOLLOWERS: Final[dict[tuple[str, str], Follow]] = {
    ("argoproj.io", "Application"): follow_application,
    ("argoproj.io", "ApplicationSet"): follow_set,
}
