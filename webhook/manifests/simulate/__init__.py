"""What an API server would do with a manifest: defaults, conversion, the request, and look-ups."""
