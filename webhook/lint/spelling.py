"""Tells a misspelt name, which keeps a policy file from loading, from one that is only like a known name."""

from typing import Final

from msgspec import structs

from webhook.base.errors import Problem

#: The length from which a name may be one edit away, and two. Short names are alike by chance, as `uid` and `gid` are.
_FOR_ONE_EDIT: Final = 4
_FOR_TWO_EDITS: Final = 10


class Misspelling(Problem, frozen=True):
    """A note on a field or a built-in kind whose name is a slip for a known one."""


def as_misspelling(problem: Problem) -> Misspelling:
    return Misspelling(*structs.astuple(problem))


def is_slip(written: str, meant: str | None) -> bool:
    """Whether two names differ only in case, or by an edit or two: a letter added, lost, changed or swapped."""
    if not meant:
        return False
    written, meant, length = written.lower(), meant.lower(), max(len(written), len(meant))
    # Two edits at the start often make the opposite word, as in `minReplicas` and `maxReplicas`.
    if length >= _FOR_TWO_EDITS and written[:2] == meant[:2]:
        return _within(written, meant, 2)
    return _within(written, meant, 1 if length >= _FOR_ONE_EDIT else 0)


def _within(one: str, other: str, edits: int) -> bool:
    if one == other:
        return True
    if not edits or abs(len(one) - len(other)) > edits:
        return False
    same = next((index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), None)
    if same is None:
        return True
    one, other = one[same:], other[same:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[:2][::-1]:
        rests.append((one[2:], other[2:]))
    return any(_within(*each, edits - 1) for each in rests)
