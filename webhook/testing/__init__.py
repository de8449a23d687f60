"""`admit test`: the test format, running it, coverage and reports."""
