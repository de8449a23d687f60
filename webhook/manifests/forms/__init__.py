"""Inputs that are not plain manifests: `kubectl describe` text, Jinja templates and pasted text."""
