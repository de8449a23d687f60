"""Kyverno's `{{ variables }}`: its JMESPath dialect, templates and context entries."""
