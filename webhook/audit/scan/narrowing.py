"""The entries of `match.findings` that cover a finding, without what is secret or changes from one pod to the next."""

import re
from array import array
from collections.abc import Container, Iterator
from typing import Final

from msgspec import json

from webhook.base.data import JSON, Object, Path, children, format_path
from webhook.base.text import SENSITIVE_KEY
from webhook.engine.display import REDACTED, show
from webhook.engine.lookups import Pending
from webhook.engine.offences import Offence
from webhook.engine.rule import Finding
from webhook.expr.budget import OverBudget
from webhook.kube.kinds import LAST_APPLIED
from webhook.kube.workloads import CONTAINER_LISTS

_LONGEST_VALUE: Final = 253
#: Fields that change while a workload goes on as it is, or that may hold a password.
_NEVER_WRITTEN: Final = frozenset({"image", "imageName", "replicas", "nodeName", "status", "command", "args"})
#: Finds the keys of labels and annotations that differ from one rollout, or one pod, to the next.
VOLATILE: Final = re.compile(r"hash|revision|version|generation|uid|index|job-name|pod-name|chart").search
_RESTARTS: Final = re.compile(r"restartedAt|checksum").search
#: Maps in which others' keys come and go.
_TAGS: Final = (("metadata", "labels"), ("metadata", "annotations"))
_TOKEN_VOLUME: Final = "kube-api-access-"
#: Kubernetes gives pods tolerations whose keys start so.
_OWN_TAINTS: Final = "node.kubernetes.io/"


def described(finding: Finding) -> tuple[bytes, ...]:
    """Each offence of a finding as JSON for `entry_for`. Empty if an exception cannot be narrowed to the finding."""
    try:
        offences = finding.offences() if finding.offences else None
    except (Exception, Pending, OverBudget):
        return ()
    if not offences or not all(each.field and format_path(each.field).isascii() for each in offences):
        return ()
    return tuple(sorted({json.encode(_described(each)) for each in offences}))


def _described(offence: Offence) -> Object:
    field, value = offence.field, offence.value
    places = [at for at, step in enumerate(offence.path) if type(step) is int]
    # Outside a list item, a map such as `labels` is blamed for what it lacks, and what it has may change.
    if type(value) is dict and not (places and offence.path[places[-1] - 1] not in CONTAINER_LISTS):
        value = REDACTED
    # The item need not repeat the value.
    item = {
        key: offence.item[key] for key in sorted(offence.identity) if (key, offence.item[key]) != (field[-1], value)
    }
    return {
        "field": format_path(field),
        "item": _lasting(item, offence.path[: places[-1]] if places else ()) or {},
        "asked": {key: each for key, each in offence.asked.items() if _lasting(each, ()) is not None},
        "value": _lasting(value, field),
        "unset": offence.value is None and field[-2:] not in _TAGS,
    }


def _lasting(value: JSON, path: Path) -> JSON:
    """As much of the value at `path` as may be written. None if nothing may."""
    if _is_withheld(path):
        return None
    if type(value) is dict:
        kept = {key: _lasting(each, (*path, key)) for key, each in value.items() if key.isascii()}
        return {key: each for key, each in kept.items() if each not in (None, "")}
    if type(value) is list:
        return value if all(type(each) is not dict and _lasting(each, path) is not None for each in value) else None
    if type(value) is not bool and _may_be_secret(path):
        return None
    if type(value) is str:
        is_plain = len(value) <= _LONGEST_VALUE and value.isascii() and value.isprintable()
        return (
            value if is_plain and REDACTED not in (value, show(value)) and not value.startswith(_TOKEN_VOLUME) else None
        )
    return value if type(value) in (bool, int, float) else None


def _is_withheld(path: Path) -> bool:
    if not _NEVER_WRITTEN.isdisjoint(path) or path == LAST_APPLIED:
        return True
    if path[:1] == ("metadata",) and len(path) > 1 and (VOLATILE(key := str(path[-1])) or _RESTARTS(key)):
        return True
    # `value` is where environment variables and HTTP headers keep what may be a password.
    return (path[-1:] == ("value",) and "tolerations" not in path) or ("env" in path and path[-1] != "name")


def _may_be_secret(path: Path) -> bool:
    """Whether a text or number is a ConfigMap's data, or lies below a key such as `password` and is not a name."""
    keys = [step for step in path if type(step) is str]
    if keys[:1] in (["data"], ["binaryData"]):
        return True
    return any(map(SENSITIVE_KEY, keys)) and "tolerations" not in keys and not keys[-1].lower().endswith("name")


def spelt_out(manifest: JSON) -> "array[int]":
    """The hash of each text and number in a part of a manifest."""
    return array("q", set(map(hash, _scalars(manifest))))


def _scalars(value: JSON) -> Iterator[JSON]:
    if type(value) not in (dict, list):
        yield value
    for _, child in children(value):
        yield from _scalars(child)


def entry_for(offence: bytes, spelt: Container[int] | None) -> Object:
    """The entry of `findings` for one of the offences that `described` gave.

    With `spelt`, from `spelt_out`, it has only those values. Any other was generated or injected, and may differ in the
    next pod.
    """
    found = json.decode(offence)
    item, value = (found[key] if spelt is None else _among(found[key], spelt) for key in ("item", "value"))
    entry = {"field": found["field"], "item": item | found["asked"], "value": value, "unset": found["unset"] or None}
    return {key: each for key, each in entry.items() if each not in (None, {})}


def _among(value: JSON, spelt: Container[int]) -> JSON:
    if type(value) is dict:
        return {key: kept for key, each in value.items() if (kept := _among(each, spelt)) is not None}
    is_known = all(hash(each) in spelt or str(each).startswith(_OWN_TAINTS) for each in _scalars(value))
    return value if is_known else None
