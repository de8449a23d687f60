"""The graph is tested through `admit check`."""

from tests.check.conftest import check, renderers, write

__all__ = ["check", "renderers", "write"]
