"""`--since`: the objects of an earlier commit as the old ones, so that only what a change brings about can fail."""
