"""The formats of an audit, and its metrics and policy reports."""
