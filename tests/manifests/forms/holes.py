from tests.manifests.forms.unknowns import contradictions, show  # noqa: F401
