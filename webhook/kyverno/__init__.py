"""Compiles Kyverno's JMESPath policies to the engine's rules and mutators.

`load.lower_document` is the way in, and `rules` puts one rule together from `match`, `variables` and `validate`.
`mutate` does so for a mutate rule, and `images` for `verifyImages`.
docs/kyverno.md lists where Admit differs from Kyverno on purpose.
"""
