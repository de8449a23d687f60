"""What a cluster's installation of Admit enforces, compiled, for `admit audit`, `check` and `status`."""
