"""Judging what a cluster already holds, and reporting it once for each top-level workload."""
