"""What mutation made of a request, and the words for it."""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct, field

from webhook.base.changes import Change
from webhook.base.data import JSON, Object, Path, dig
from webhook.base.text import some_of
from webhook.engine.decide import Decision
from webhook.engine.display import describe_change
from webhook.engine.rule import Rule

_MOST_NAMED: Final = 10


class Alteration(Struct):
    """The changes that one rule made to an object."""

    rule: Rule
    changes: Sequence[Change]
    #: The object is a Secret or the rule can read one, so that a value or a computed key may be secret.
    secret: bool

    def describe(self, values: bool = True) -> str:
        """Such as `set spec.hostNetwork to false`. Without `values` it names only the fields, as a log should."""
        if self.secret:
            return f"changed {some_of([*dict.fromkeys(str(each.path[0]) for each in self.changes)], _MOST_NAMED)}"
        alike: dict[object, list[Change]] = {}
        for change in self.changes:
            alike.setdefault((change.op, without_positions(change.path), repr(change.value)), []).append(change)
        parts = [
            describe_change(first, values) + (f" (and {len(rest):,} more alike)" if rest else "")
            for first, *rest in alike.values()
        ]
        return some_of(parts, _MOST_NAMED)


def without_positions(path: Path) -> Path:
    return tuple(step for step in path if type(step) is str)


class Mutation(Decision, kw_only=True):
    """A rule passes if it changed the object. The findings are the errors, unknowns and skips of mutators."""

    #: The object before and after. They share what did not change.
    sent: Object | None
    object: Object | None
    #: What leads from the one to the other.
    changes: list[Change] = field(default_factory=list)
    made: list[Alteration] = field(default_factory=list)

    def path_as_sent(self, path: Path) -> Path:
        """Where a field of the new object is in the one that was sent. For an item that was added, its list."""
        old: JSON = self.sent
        new: JSON = self.object
        steps: list[str | int] = []
        for step in path:
            new = dig(new, (step,))
            if type(step) is int and type(old) is list and type(name := dig(new, ("name",))) is str:
                indexes = [index for index, item in enumerate(old) if dig(item, ("name",)) == name]
                if not indexes:
                    break
                step = step if step in indexes else indexes[0]
            old = dig(old, (step,))
            steps.append(step)
        return tuple(steps)
