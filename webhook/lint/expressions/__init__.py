"""The checks of one expression, which read its inferred types and report what cannot work."""
