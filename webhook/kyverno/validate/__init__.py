"""The bodies of Kyverno validate rules: patterns, conditions, foreach and pod security."""
