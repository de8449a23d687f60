"""Moved."""

from webhook.lint.expressions.reporter import TooManyNotes

__all__ = ["TooManyNotes"]
