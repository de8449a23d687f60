"""`admit check` against a live cluster, which it only reads."""
