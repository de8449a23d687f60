"""The fields, enums and defaults of each kind: the generated `table`, the `crd` reader, and how to `decode`."""
