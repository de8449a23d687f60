"""Generators of the files that follow from the models, the bundled policies and the Kubernetes API."""
