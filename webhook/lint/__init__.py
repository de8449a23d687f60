"""Finds the mistakes in a policy that loads. JMESPath turns a typo into null, and so into a wrong verdict."""

from webhook.lint.policies import lint

__all__ = ["lint"]
