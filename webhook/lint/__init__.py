"""Finds the mistakes in a policy that loads. JMESPath turns a typo into null, and so into a wrong verdict.

`types` works out what each part of an expression can be, and `expressions` reports what cannot work. `policies`,
`exceptions` and `kyverno` each check one sort of document, `kinds`, `metadata`, `overrides` and `remedies` one part of
one. `files` is `admit lint`, and `at_load` is what the other commands make of lint when they load policy files.
"""
