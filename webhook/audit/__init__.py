"""`admit audit`: decide what a cluster already holds, and report each finding once for its top-level workload.

`run` drives one audit: `sources/` feeds objects to `scan/`, and the result is a `model.Audit`. `impact`,
`exception_use` and `write_exceptions` work from that result, and `output/` prints it.
`periodic` repeats the audit as a service.
"""
