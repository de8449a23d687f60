"""Building the findings of a native rule that failed: offending field, fingerprint and explanation."""
