"""The client of container registries, by the OCI distribution API.

It imports an HTTP stack, so commands import it only when they are to reach a registry.
"""
