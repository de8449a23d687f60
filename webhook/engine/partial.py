"""Moved to `finding`."""

from webhook.engine.finding import unknown_finding

__all__ = ["unknown_finding"]
