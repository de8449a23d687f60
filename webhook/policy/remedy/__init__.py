"""A rule's `remedy`: `steps` parses it, `edits` evaluates it for a finding, and `lazy` puts both off until needed."""
