"""The front end for Kyverno's JMESPath validate policies. Its quirks stay in this package.

`load.lower` is the way in. docs/kyverno.md lists where Admit differs from Kyverno on purpose.
"""
