"""Mutate rules. `rule` puts one together from `bodies`, whose patches are `anchors` with `merge`, or `json_patch`."""
