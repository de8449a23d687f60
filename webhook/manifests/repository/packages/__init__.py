"""Kustomizations and charts as they are written, read without running anything."""
