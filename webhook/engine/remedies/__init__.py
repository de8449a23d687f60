"""Puts an object's findings right, by the remedies of their rules.

`run` goes round until nothing more is cured. `drafts` turns a remedy's edits into changes to the object as it is
written, and `trials` decides the changed object and keeps only what made it better.
"""
