"""Names in exceptions that no loaded policy or rule has, and how to report many of them in a few lines."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Final, Literal, TypeAlias

from msgspec import structs

from webhook.base.errors import Problem
from webhook.base.memo import memoize
from webhook.base.text import closest, count, some_of, suggest
from webhook.documents.place import Place

Noun: TypeAlias = Literal["policy", "rule of these policies"]

#: How many problems of one sort are still shown one by one, and how many names a summary lists.
_FEW: Final = 3
_LISTED: Final = 10


class Dangling(Problem, frozen=True, kw_only=True):
    """The problem of one such name."""

    exception: str
    noun: Noun
    name: str

    def anonymous(self) -> Problem:
        """The warning without its exception's name, so that kubectl prints it once for a whole file of them."""
        return Problem(f'no loaded {self.noun} is named "{self.name}"', self.help, level="warning")


def dangling_names(
    exception: str, place: Place, noun: Noun, names: Sequence[str], known: Collection[str]
) -> Iterator[Dangling]:
    """A problem for each of the `names` at `place` that is not `known`."""
    for index, name in enumerate(names):
        if name not in known:
            message = f'exception "{exception}": no loaded {noun} is named "{name}"'
            like, help = _spelling(frozenset(known))(name)
            fields = structs.asdict(place.at(index).problem(message, help))
            # A policy whose name is like no other may well be in a file that was not given.
            fields["level"] = "warning" if noun == "policy" and not like else "error"
            yield Dangling(**fields, exception=exception, noun=noun, name=name)


@lru_cache(maxsize=16)
def _spelling(known: frozenset[str]) -> Callable[[str], tuple[str | None, str]]:
    """Gives the known name that another is like, and help. That is slow, and thousands of exceptions may ask alike."""
    return memoize(lambda name: (closest(name, sorted(known)), suggest(name, known)))


def summarized(problems: Iterable[Problem]) -> list[Problem]:
    """The problems, with one in place of many names that are not loaded, or of many uses of one misspelt name."""
    kept: list[Problem] = []
    groups: dict[tuple[Noun, str], list[Dangling]] = {}
    for problem in problems:
        if isinstance(problem, Dangling):
            groups.setdefault((problem.noun, problem.name if problem.level == "error" else ""), []).append(problem)
        else:
            kept.append(problem)
    for group in groups.values():
        kept += group if len(group) <= _FEW else [_summary(group)]
    return kept


def _summary(group: Sequence[Dangling]) -> Problem:
    first = group[0]
    exceptions = count(len({each.exception for each in group}), "exception")
    names = some_of(sorted({f'"{each.name}"' for each in group}), _LISTED)
    nouns = "policies" if first.noun == "policy" else "rules"
    help = first.help if all(each.name == first.name for each in group) else ""
    return structs.replace(first, message=f"{nouns} that are not loaded are named in {exceptions}: {names}", help=help)
