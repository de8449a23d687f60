"""Kyverno's `kyverno-test.yaml`: its formats, the requests that its command line makes up, and its checking."""
