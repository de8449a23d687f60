"""`admit fix`: makes the remedies of a check's findings in the files that they come from.

A check gives `advice.py` for each object, whose changes `sites.py` places in files. `drafts.py` makes them in memory,
`run.py` checks again, and `harm.py` compares. What no file can take becomes a kustomize patch in `patches.py`.
"""
