"""Moved."""

from typing import Any

from webhook.lint.expressions import checker

Checker: Any = checker.Checker
