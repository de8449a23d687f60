"""Builds, made by the real kustomize and helm from a temporary copy of just the files that they read."""

from webhook.manifests.repository.render.builds import render
from webhook.manifests.repository.render.sources import sources_of

__all__ = ["render", "sources_of"]
