"""Inputs that are not plain manifests: pasted and described objects, templates, placeholders, other tools' files."""
