"""Writing down what is in force, in the formats of `cluster/recorded.py`, and restarting from it."""
