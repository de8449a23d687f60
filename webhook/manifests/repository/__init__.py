"""Folders that a tool renders into manifests: Helm charts and kustomizations."""
