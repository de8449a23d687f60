"""The formats of an audit, and the policy reports that it keeps in a cluster."""
