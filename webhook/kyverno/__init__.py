"""Compiles Kyverno's JMESPath validate policies to the engine's rules.

`load.lower_document` is the way in, and `rules` puts one rule together from `match`, `variables` and `validate`.
docs/kyverno.md lists where Admit differs from Kyverno on purpose.
"""
