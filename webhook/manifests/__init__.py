"""From what people have (files, charts, templates, pasted output) to the requests that an API server would send."""

from webhook.manifests.inputs import load_objects
from webhook.manifests.manifest import Manifest
from webhook.manifests.requests import Scenario
from webhook.manifests.world import OfflineWorld

__all__ = ["Manifest", "OfflineWorld", "Scenario", "load_objects"]
