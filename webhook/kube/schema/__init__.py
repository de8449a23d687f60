"""What the API server knows of each kind: its scope, fields, enums and defaults.

`table` reads the generated table of built-in kinds, `crd` reads a CustomResourceDefinition, and `decode` applies the
table to an object.
"""
