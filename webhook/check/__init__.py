"""`admit check` and `admit query`: policies and expressions run on manifests, with no cluster."""
