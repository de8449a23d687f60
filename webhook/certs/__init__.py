"""Serving certificates: issuing them, keeping them in a folder, and renewing them. Time is always passed in."""
