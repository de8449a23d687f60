"""The fields, types and defaults of Kubernetes's kinds."""
