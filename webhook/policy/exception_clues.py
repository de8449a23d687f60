"""What a request must have for an exception to match it, in the form that `engine/exception_index.py` files."""

from collections.abc import Iterator, Sequence
from typing import Final

from webhook.base.data import JSON, Path, children, dig
from webhook.base.memo import memoize
from webhook.engine.exceptions import Clue, Cut, Search, Texts
from webhook.engine.lookups import Pending, UnknownError
from webhook.engine.offences import Excepted
from webhook.kube.glob import fixed_ends, has_wildcard
from webhook.kube.selectors import NAME_LABEL, LabelSelector
from webhook.kube.subresources import WHOLE_OBJECT
from webhook.policy.match import name_of, namespace_of
from webhook.policy.model import ExceptionMatch

#: How many of the texts in an entry of `findings` the index may choose from.
_FINDING_CLUES: Final = 4


def clues_of(match: ExceptionMatch, findings: Sequence[Excepted]) -> tuple[Clue, ...]:
    """The clues of one entry of a `match`, with those first that usually tell exceptions apart best."""
    clues = [
        _globs(_names, match.names),
        *_selector(_labels, match.selector),
        _globs(_containers, match.containers),
        _globs(_images, match.images),
        *_selector(_namespace_labels, match.namespace_selector),
    ]
    if not (match.selector or match.namespace_selector):  # Those are tested first, and a failed look-up is an error.
        clues.append(_globs(_requesters, [*(match.users or ()), *(match.groups or ())]))
    namespaces = _globs(_namespaces, match.namespaces)
    # The index keeps the entries for one exact namespace apart already.
    if len(namespaces) > 1 or any(cut[1:] != (0, None) for cut, _ in namespaces):
        clues.append(namespaces)
    if findings:  # They come last, since only they need a finding's offences to be worked out.
        marks = [[*_marks(each.field, each.item, each.value)] for each in findings]
        for at in range(1, _FINDING_CLUES + 1):
            clues.append(_among_offences(frozenset(own[-min(at, len(own))] for own in marks)))
    return tuple(filter(None, clues))


@memoize
def _among_offences(texts: frozenset[str]) -> Clue:
    """Written exceptions repeat the same few findings, and so share these."""
    return tuple(((_offences, 0, None), text) for text in texts)


def _marks(field: Path, item: JSON, value: JSON) -> Iterator[str]:
    """Each key of an offending field, and then each text and whole number in its value and its item."""
    yield from map(str, field)
    parts = [value, item]
    for part in parts:
        if type(part) is str or (type(part) in (int, float) and part % 1 == 0):
            yield part if type(part) is str else str(int(part))
        parts += (child for _, child in children(part))


def _globs(texts: Texts, globs: Sequence[str] | None) -> Clue:
    """Each glob's whole text, or else the longer of its fixed start and end. Empty if some glob has neither."""
    marks: list[tuple[Cut, str]] = []
    for glob in globs or ():
        head, tail = fixed_ends(glob)
        if not has_wildcard(glob):
            marks.append(((texts, 0, None), glob))
        elif len(tail) > len(head):
            marks.append(((texts, -len(tail), None), tail))
        elif head:
            marks.append(((texts, 0, len(head)), head))
        else:
            return ()
    return tuple(marks)


def _selector(texts: Texts, selector: LabelSelector | None) -> Iterator[Clue]:
    """A clue for each label that must be there, which `texts` gives as KEY=VALUE."""
    for key, operator, values in selector.requirements() if selector else ():
        if operator == "In":
            yield tuple(((texts, 0, None), f"{key}={value}") for value in values)
        elif operator == "Exists":
            yield (((texts, 0, len(key) + 1), f"{key}="),)


def _names(search: Search) -> list[str] | None:
    try:
        return [name_of(search.request)]
    except UnknownError:
        return None


def _namespaces(search: Search) -> list[str] | None:
    try:
        return [namespace_of(search.request)]
    except UnknownError:
        return None


def _labels(search: Search) -> list[str] | None:
    """Those of the object and of its pod, since a selector may test either."""
    request = search.request
    if not _shows_labels(search):
        return None
    return _pairs(request.subject) + ([] if request.pod is request.subject else _pairs(request.pod))


def _namespace_labels(search: Search) -> list[str] | None:
    request = search.request
    if not _shows_labels(search):
        return None
    try:
        return [f"{NAME_LABEL}={request.namespace}", *_pairs(request.namespace_object())]
    except (Pending, Exception):  # An exception that needs the answer will meet the same, and report it.
        return None


def _shows_labels(search: Search) -> bool:
    return not search.request.partial and search.request.target.subresource in WHOLE_OBJECT


def _pairs(holder: JSON) -> list[str]:
    labels = dig(holder, ("metadata", "labels"))
    pairs = labels.items() if type(labels) is dict else ()
    return [f"{key}={value if isinstance(value, str) else ''}" for key, value in pairs]


def _containers(search: Search) -> list[str] | None:
    if search.findings is None or search.request.partial:
        return None
    return list({finding.container for finding in search.findings})


def _images(search: Search) -> list[str] | None:
    if search.findings is None or search.request.partial:
        return None
    return list({finding.image for finding in search.findings})


def _offences(search: Search) -> list[str] | None:
    if search.findings is None or search.request.partial:
        return None
    marks: set[str] = set()
    for finding in search.findings:
        try:
            offences = finding.offences() if finding.offences else None
        except Exception:  # An exception that is tried will meet the same, and report it.
            return None
        if offences == []:
            return None
        for each in offences or ():
            marks.update(_marks(each.field, each.item | each.asked, each.value))
    return list(marks)


def _requesters(search: Search) -> list[str] | None:
    """The user's name and groups."""
    user = search.request.field("userInfo")
    name, groups = dig(user, ("username",)) or "", dig(user, ("groups",)) or []
    if type(user) is not dict or type(groups) is not list or any(type(each) is not str for each in (name, *groups)):
        return None
    return [name, *groups]
