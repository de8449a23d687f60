"""One pass over stored objects. `kind` decides each object, and `grouping` gathers the results by workload."""
