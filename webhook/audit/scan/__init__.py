"""One pass over stored objects. `kind_scan` decides each, and `grouping` gathers the results by workload."""
