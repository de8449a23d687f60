"""Replays on one object what its kustomizations do to it, noting where each value comes from."""
