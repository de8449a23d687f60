"""The one decision procedure behind serve, check, test and audit. It has no I/O, HTTP or clock."""
