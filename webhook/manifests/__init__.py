"""From what people have (files, charts, templates, pasted output) to the requests that an API server would send."""

from webhook.manifests.inputs import load_objects
from webhook.manifests.manifest import Manifest
from webhook.manifests.simulate.lookups import OfflineLookups
from webhook.manifests.simulate.requests import Scenario

__all__ = ["Manifest", "OfflineLookups", "Scenario", "load_objects"]
