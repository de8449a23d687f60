"""Policies in a cluster: loading the custom resources, checking their needs, and recording what is in force."""
