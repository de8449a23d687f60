"""Changes the object of a request, as the mutating webhook does and as the offline commands predict.

`run` applies mutators and then remedies, `protected` takes back what must not change, and `result` says what is left.
"""
