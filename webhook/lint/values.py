"""Moved."""

from webhook.lint.types.values import Value, union

__all__ = ["Value", "union"]
