"""The parts of Kyverno that Admit does not run. Each is refused by name, never ignored."""

from collections.abc import Iterator
from typing import Final

from webhook.base.data import JSON, Object, Path, children, dig
from webhook.documents.place import Place
from webhook.kyverno.errors import Unsupported
from webhook.kyverno.host import Host

_OF_RULE: Final[dict[Path, str]] = {
    ("mutate", "targets"): "mutate.targets (mutating existing resources)",
    ("generate",): "generate",
    ("celPreconditions",): "celPreconditions (CEL)",
    ("validate", "cel"): "validate.cel (CEL)",
    ("validate", "assert"): "validate.assert (assertion trees)",
    ("validate", "manifests"): "validate.manifests (signed manifests)",
}
_OF_ENTRY: Final[dict[Path, str]] = {
    ("apiCall", "service"): "an apiCall to an external service",
    ("globalReference",): "a globalReference context entry",
}
MATCH_CONDITIONS: Final = ("spec", "webhookConfiguration", "matchConditions")
# Null is data in these. Anywhere else it stands for a field that is not set.
_OPAQUE: Final = frozenset(
    {"pattern", "anyPattern", "patchStrategicMerge", "key", "value", "default", "values", "globalValues"}
)
# What the API server writes back for parts of a rule that were not given.
_OPTIONAL: Final = frozenset(
    {*(path[-1] for path in _OF_RULE), "mutate", "verifyImages", "imageExtractors", MATCH_CONDITIONS[-1]}
)


def _is_empty(value: JSON) -> bool:
    if type(value) is not dict:
        return value in (None, [])
    return not value.get("patchStrategicMerge") and all(map(_is_empty, value.values()))


def without_unset(value: JSON) -> JSON:
    """A copy of a document without the fields that Go would decode as not set."""
    if type(value) is list:
        return [without_unset(item) for item in value]
    if type(value) is not dict:
        return value
    return {
        key: child if key in _OPAQUE else without_unset(child)
        for key, child in value.items()
        if child is not None and not (key in _OPTIONAL and _is_empty(child))
    }


def unsupported_in(rule: Object, place: Place, host: Host) -> Iterator[Unsupported]:
    """The features of a rule that Admit does not run. A test's values can stand in for a `globalReference`."""
    for path, feature in _OF_RULE.items():
        if dig(rule, path) is not None:
            yield Unsupported(place.at(*path), feature)
    if "imageExtractors" in rule and "verifyImages" not in rule:
        yield Unsupported(place.at("imageExtractors"), "imageExtractors without verifyImages")
    if "mutate" in rule and not host.runs_mutators and not dig(rule, ("mutate", "targets")):
        yield Unsupported(place.at("mutate"), "mutate without mutation.enabled (--mutate)")
    loops = (loop for body in ("validate", "mutate") for loop in _loops(rule.get(body), place.at(body)))
    for holder, where in ((rule, place), *loops):
        for index, entry in children(dig(holder, ("context",))):
            for path, feature in _OF_ENTRY.items():
                if dig(entry, path) is not None and (host.is_webhook or path != ("globalReference",)):
                    yield Unsupported(where.at("context", index, *path), feature)


def _loops(holder: JSON, place: Place) -> Iterator[tuple[JSON, Place]]:
    for index, entry in children(dig(holder, ("foreach",))):
        yield entry, place.at("foreach", index)
        yield from _loops(entry, place.at("foreach", index))
