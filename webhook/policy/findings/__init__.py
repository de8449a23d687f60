"""What a failed rule reports. The generated check keeps only values, so that a pass costs nothing more.

At load, `fields` lists the fields that an assertion reads, and `compared_values` what the update rule must compare.
On a failure, `build` evaluates those and the message, `locator` finds each loop's item in the object, and on an
update `fingerprint` digests the compared values. `env_values` says which values must stay hidden.
"""
