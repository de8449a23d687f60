"""Which annotations can matter to a Kyverno rule whose body goes through them all."""

from collections.abc import Collection, Iterator

from webhook.base.data import JSON, Path
from webhook.engine.indirect import ANNOTATIONS, ANY_KEY
from webhook.kube.glob import fixed_ends
from webhook.kube.pod_defaults import APPARMOR_ANNOTATION
from webhook.kyverno import model
from webhook.kyverno.validate.pattern_syntax import sort_and_key


def annotation_prefixes(validate: model.Validate) -> Collection[str]:
    """Prefixes such that no annotation whose key has none of them matters to the body."""
    if validate.pod_security is not None:
        return [APPARMOR_ANNOTATION]
    patterns = [validate.pattern] if validate.pattern is not None else validate.any_pattern
    # A variable or a reference may stand for anything.
    if not patterns or validate.deny or validate.foreach or any(mark in str(patterns) for mark in ("{{", "$(")):
        return ANY_KEY
    return [prefix for pattern in patterns for prefix in _prefixes(pattern, ANNOTATIONS)]


def _prefixes(pattern: JSON, rest: Path) -> Iterator[str]:
    """The fixed starts of the keys that a pattern has at the end of the path `rest`."""
    if type(pattern) is not dict or not pattern:
        yield from ANY_KEY
        return
    for key, child in pattern.items():
        name = sort_and_key(key)[1]
        if not rest:
            yield fixed_ends(name)[0]
        elif name == rest[0]:
            yield from _prefixes(child, rest[1:])
