"""Moved."""

from webhook.lint.types.catalog import Catalog
from webhook.lint.types.names import names_of

__all__ = ["Catalog", "names_of"]
