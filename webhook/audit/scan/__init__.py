"""One pass over stored objects. `scan` decides each object, and `grouping` gathers the results by workload."""
