"""What is wrong in a finding, in terms that hold wherever a list item stands and in a template and its pods alike.

An exception's `findings` are compared with these. They are worked out only when one is tried or written.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Final, TypeAlias

from msgspec import UNSET, Struct

from webhook.base.data import JSON, Object, Path, Unknown, dig
from webhook.engine.display import REDACTED
from webhook.engine.request import Request
from webhook.expr.values import equal
from webhook.kube.workloads import CONTAINER_LISTS, POD_PATHS

#: What it costs of the budget to work out one offence.
_OFFENCE_STEPS: Final = 100
#: What tells a list item that has a name from others, as with the subjects of a RoleBinding.
_NAMING: Final = ("kind", "namespace", "name")
_TEMPLATES: Final = frozenset(POD_PATHS.values()) - {()}


class Offence(Struct):
    """One offending field of a finding."""

    path: Path
    #: The keys of `path`, from the top of the pod if it lies in one.
    field: Path
    #: None if the field is not set, and `REDACTED` if the value may not be shown or is not what offends.
    value: JSON
    #: The fields of the list items that it lies in, other than the finding's container. An inner item's come first.
    item: Object
    #: The keys of `item` that tell it from other items.
    identity: Sequence[str]
    #: By the name of its loop, each item of a policy's own list that it is about, where `field` does not show that.
    asked: Object


#: Gives all that a finding stands for, or None if that cannot be told. Any exception's `findings` cover an empty list.
Offences: TypeAlias = Callable[[], Sequence[Offence] | None]


def field_of(path: Path) -> Path:
    """The keys of a path, without those that lead to a pod template."""
    start = next((len(each) for each in _TEMPLATES if path[: len(each)] == each and len(path) > len(each)), 0)
    return tuple(step for step in path[start:] if type(step) is not int)


def offence_at(
    request: Request, about: Path, path: Path, value: JSON, items: Iterable[Path] = (), asked: Object | None = None
) -> Offence:
    """The offence at a path. `about` is its finding's `item`, and `items` are further paths that it is about."""
    request.spend(_OFFENCE_STEPS)
    whole, pod_path = _whole_subject(request), request.pod_path
    start = len(pod_path or ())
    is_container = len(about) == start + 3 and about[:start] == pod_path and about[-2] in CONTAINER_LISTS
    item: Object = {}
    identity: list[str] = []
    places = (each[:end] for each in (*items, path) for end, step in enumerate(each, 1) if type(step) is int)
    for place in dict.fromkeys(places):
        found = dig(whole, place)
        if found is None and place[:start] == pod_path:
            found = dig(request.pod, place[start:])
        if type(found) is dict and not (is_container and place == about):
            request.spend(len(found))
            item |= found
            identity += _identity(found)
    if type(value) in (dict, list) and dig(request.subject, path) is value:
        value = dig(whole, path)
    field = field_of(path[start:] if path[:start] == pod_path else path)
    return Offence(path, field, value, item, identity, asked or {})


def _identity(item: Object) -> list[str]:
    """The keys that name an item, or else those that hold no map."""
    if item.get("name"):
        return [key for key in _NAMING if key in item]
    return [key for key, each in item.items() if type(each) is not dict]


def _whole_subject(request: Request) -> JSON:
    """A request's subject with the fields that a server left out, or with the unknowns that a rule was spared."""
    if _whole_subject not in request.memo:
        subject, first = request.subject, request
        while earlier := first.made_from:
            if earlier.partial and not first.partial:
                subject = earlier.subject
            first = earlier
        if subject is first.object or subject is first.old_object:
            subject = first.whole_objects()[0 if subject is first.object else 1]
        request.memo[_whole_subject] = subject
    return request.memo[_whole_subject]


class Excepted(Struct, frozen=True):
    """An entry of an exception's `findings`."""

    field: Path
    item: Object
    #: None stands for a field that is not set, and `UNSET` for any value.
    value: JSON

    def covers(self, request: Request, offence: Offence) -> bool | Unknown:
        """Whether it takes in an offence, or the unknown on which that depends."""
        if offence.field != self.field:
            return False
        of_value = self.value is UNSET or (offence.value is not REDACTED and _fits(request, self.value, offence.value))
        item = offence.item | offence.asked if offence.asked else offence.item
        return of_value and _all([of_value, _fits(request, self.item, item)])


def _fits(request: Request, written: JSON, found: JSON) -> bool | Unknown:
    """Whether a value is as written. A map may have further keys, and a list may be in any order."""
    request.spend(1)
    if type(found) is Unknown:
        return found
    if type(written) is dict and type(found) is dict:
        return _all(_fits(request, each, dig(found, (key,))) for key, each in written.items())
    if type(written) is list and type(found) is list:
        request.spend(len(written) * len(found))
        table = [[_fits(request, each, item) for item in found] for each in written]
        return _all(map(_any, [*table, *zip(*table, strict=True)])) if written else not found
    return equal(written, found)


def _all(answers: Iterable[bool | Unknown]) -> bool | Unknown:
    result: bool | Unknown = True
    for answer in answers:
        if answer is False:
            return False
        result = result if answer is True else answer
    return result


def _any(answers: Iterable[bool | Unknown]) -> bool | Unknown:
    result: bool | Unknown = False
    for answer in answers:
        if answer is True:
            return True
        result = answer or result
    return result


def all_excepted(request: Request, excepted: Sequence[Excepted], offences: Sequence[Offence]) -> bool | Unknown:
    """Whether each offence is among an exception's `findings`, or the unknown on which that depends."""
    request.spend(len(excepted) * len(offences))
    return _all(_any(each.covers(request, offence) for each in excepted) for offence in offences)
