"""Patterns, compiled to a tree of closures. A match builds nothing: a mismatch gathers its path going up."""

from collections.abc import Callable, Iterator, Sequence
from typing import Final, TypeAlias

from msgspec import Struct

from webhook.base.data import EACH_ITEM, JSON, Object, Path, dig
from webhook.kube.glob import compile_glob, has_wildcard
from webhook.kyverno.validate.pattern_syntax import (
    CONDITIONAL,
    EXISTENCE,
    GLOBAL,
    NEGATION,
    PLAIN,
    anchors_in,
    compile_scalar,
    sort_and_key,
)
from webhook.kyverno.variables.scope import RuleState
from webhook.kyverno.variables.templates import Slot, fill

# What a mismatch means. A skip is direct until a map or a list has merged it with its siblings' outcomes.
FAILED, FORBIDDEN, TOO_SHORT, DIRECT_SKIP, MERGED_SKIP = range(5)

TAGS: Final = ("labels", "annotations")


class Mismatch(Struct, eq=False):
    """Where a value does not match a pattern: a failure, or an anchor that skips the pattern."""

    value: JSON
    kind: int = FAILED
    #: Kyverno's message names the map, not its key.
    at_parent: bool = False
    #: For a skip, the sort of anchor that caused it.
    anchor: str = CONDITIONAL
    #: Where a scalar pattern met a list, the items that failed it.
    offenders: Sequence[JSON] = ()
    #: The path, innermost step first.
    steps: list[str | int] = []
    #: The failures after this one, if matching went on.
    more: list["Mismatch"] = []

    def under(self, step: str | int) -> "Mismatch":
        for each in (self, *self.more):
            each.steps.append(step)
        return self

    @property
    def path(self) -> Path:
        return tuple(reversed(self.steps))

    @property
    def pointer(self) -> str:
        """The path as Kyverno's messages spell it."""
        return "/" + "".join(f"{step}/" for step in (self.path[:-1] if self.at_parent else self.path))

    def by_item(self) -> dict[Path, list["Mismatch"]]:
        """This and the later mismatches, grouped by the outermost list item, such as a container, on their path."""
        groups: dict[Path, list[Mismatch]] = {}
        for each in (self, *self.more):
            path = each.path
            length = next((length for length, step in enumerate(path, 1) if type(step) is int), 0)
            groups.setdefault(path[:length], []).append(each)
        return groups

    def faults(self, resource: JSON, choice: int) -> list[JSON]:
        """Each offending value with its path. List items go by name, so that moving one changes no fault."""
        path = self.path
        steps = [label_of(dig(resource, path[:n])) if type(step) is int else step for n, step in enumerate(path, 1)]
        return [[choice, steps, value] for value in self.offenders or [self.value]]

    def joined(self, earlier: "Mismatch | None") -> "Mismatch":
        """Add this failure to an earlier one, if there is any, and return the first of the two."""
        if earlier and self.kind < DIRECT_SKIP:
            earlier.more += [self, *self.more]
        return earlier or self


PatternMatcher: TypeAlias = Callable[[JSON, RuleState], Mismatch | None]


def pattern_reads(pattern: JSON, at: Path = ()) -> Iterator[Path]:
    if type(pattern) is dict and pattern and all(type(key) is str and not has_wildcard(key) for key in pattern):
        for key, child in pattern.items():
            sort, name = sort_and_key(key)
            yield from pattern_reads(None if sort == NEGATION else child, (*at, name))
    elif type(pattern) is list and pattern and all(type(item) is dict for item in pattern):
        for item in pattern:
            yield from pattern_reads(item, (*at, EACH_ITEM))
    else:
        yield at


def compile_pattern(pattern: JSON, names: tuple[str, ...] = ()) -> PatternMatcher:
    """`names` are the last two keys on the way here, which tell whether this is a map of labels or annotations."""
    kind = type(pattern)
    if kind is Slot or (kind in (dict, list) and any(type(part) is Slot for part in pattern)):
        return _once_filled(pattern, lambda filled: compile_pattern(filled, names))
    if kind is dict:
        return _map(pattern, names)
    if kind is list:
        return _list(pattern)
    test, cost = compile_scalar(pattern), 1 + len(str(pattern)) // 8

    def check(value: JSON, state: RuleState) -> Mismatch | None:
        if type(value) is not list:
            return None if test(value) else Mismatch(value)
        state.request.spend(len(value) * cost)
        offenders = [item for item in value if not test(item)]
        return Mismatch(value, offenders=offenders) if offenders else None

    return check


def _once_filled(skeleton: JSON, compile: Callable[[JSON], PatternMatcher]) -> PatternMatcher:
    """A matcher for a part of a pattern that cannot be compiled until its variables have values."""

    def check(value: JSON, state: RuleState) -> Mismatch | None:
        filled = fill(skeleton, state.slots)
        state.request.spend(len(repr(filled)))
        return compile(filled)(value, state)

    return check


def _list(pattern: list[JSON]) -> PatternMatcher:
    if not pattern:
        return lambda value, state: Mismatch(value)
    head = compile_pattern(pattern[0])
    if type(pattern[0]) not in (dict, list):
        return lambda value, state: head(value, state) if type(value) is list else Mismatch(value)
    by_position = [compile_pattern(item) for item in pattern] if type(pattern[0]) is list else None

    def check(value: JSON, state: RuleState) -> Mismatch | None:
        if type(value) is not list:
            return Mismatch(value)
        if by_position:
            if len(value) < len(by_position):
                return Mismatch(value, TOO_SHORT)
            value = value[: len(by_position)]
        elif len(value) > 8:
            state.request.spend(len(value) * 4)
        skip, failure, passed = None, None, False
        for index, item in enumerate(value):
            found = (by_position[index] if by_position else head)(item, state)
            if found is None:
                passed = True
            elif found.kind >= DIRECT_SKIP:
                skip = skip or found.under(index)
            elif state.goes_on:
                failure = found.under(index).joined(failure)
            else:
                return found.under(index)
        if failure or passed or not skip:
            return failure
        skip.kind = MERGED_SKIP
        return skip

    return check


def label_of(item: JSON) -> str:
    """The `name` of a list item, which identifies it wherever in the list it stands. Empty if it has none."""
    return name if type(item) is dict and type(name := item.get("name")) is str else ""


def _map(pattern: Object, names: tuple[str, ...]) -> PatternMatcher:
    wild = len(names) == 2 and names[0] == "metadata" and names[1] in TAGS
    anchors: list[PatternMatcher] = []
    nested: list[PatternMatcher] = []
    plain: list[PatternMatcher] = []
    #: The anchors that turn a failure into an error if no map has their key.
    sought: list[tuple[str, str, Callable[[str], bool] | None]] = []
    for key in sorted(pattern):
        sort, name = sort_and_key(key)
        child = pattern[key]
        entry = _entry(sort, child, (*names[-1:], name))
        globbed = wild and has_wildcard(name)
        bound = _any_key(entry, name) if globbed else entry(name)
        if sort in (CONDITIONAL, EXISTENCE):
            sought.append((key, name, compile_glob(name) if globbed else None))
        if sort not in (PLAIN, GLOBAL):
            anchors.append(bound)
        elif sort == GLOBAL or any(anchors_in(child)):
            nested.insert(0, bound)
        else:
            plain.append(bound)
    rest = nested + plain

    def check(value: JSON, state: RuleState) -> Mismatch | None:
        if type(value) is not dict:
            return Mismatch(value)
        failure = None
        if anchors:
            for key, name, glob in sought:
                state.anchors[key] = state.anchors.get(key) or (any(map(glob, value)) if glob else name in value)
            skip, passed, direct = None, False, False
            for anchor in anchors:
                found = anchor(value, state)
                if found is None:
                    passed = True
                elif found.kind >= DIRECT_SKIP:
                    skip, direct = skip or found, direct or found.kind == DIRECT_SKIP
                elif not direct:
                    if not state.goes_on:
                        return found
                    failure = found.joined(failure)
            if skip and not failure and (direct or not passed):
                skip.kind = MERGED_SKIP
                return skip
        for entry in rest:
            found = entry(value, state)
            if found is not None:
                if not state.goes_on or (found.kind >= DIRECT_SKIP and not failure):
                    return found
                failure = found.joined(failure)
        return failure

    return check


def _entry(sort: str, pattern: JSON, names: tuple[str, ...]) -> Callable[[str], PatternMatcher]:
    """Compile one entry of a map pattern. The result takes the key, which a wildcard leaves open until a match."""
    if sort == NEGATION:
        return lambda key: lambda value, _: Mismatch(value[key], FORBIDDEN).under(key) if key in value else None
    if sort == PLAIN and pattern == "*":
        return lambda key: lambda value, _: Mismatch(None, FAILED, True).under(key) if value.get(key) is None else None
    if sort == PLAIN and type(pattern) is Slot:
        return lambda key: _once_filled(pattern, lambda filled: _entry(sort, filled, names)(key))
    inner = _existence(pattern) if sort == EXISTENCE else compile_pattern(pattern, names)

    def bind(key: str) -> PatternMatcher:
        def required(value: Object, state: RuleState) -> Mismatch | None:
            found = inner(value.get(key), state)
            return found and found.under(key)

        def if_present(value: Object, state: RuleState) -> Mismatch | None:
            found = inner(value[key], state) if key in value else None
            return found and found.under(key)

        def condition(value: Object, state: RuleState) -> Mismatch | None:
            if inner(value[key], state) is None if key in value else sort == GLOBAL:
                return None
            return Mismatch(None, DIRECT_SKIP, anchor=sort).under(key)

        return required if sort == PLAIN else condition if sort in (CONDITIONAL, GLOBAL) else if_present

    return bind


def _existence(pattern: JSON) -> PatternMatcher:
    if type(pattern) is not list or any(type(item) is not dict for item in pattern):
        return lambda value, state: Mismatch(value)
    wanted = [compile_pattern(item) for item in pattern]

    def check(value: JSON, state: RuleState) -> Mismatch | None:
        if type(value) is not list:
            return Mismatch(value)
        state.request.spend(len(value) * len(wanted))
        return None if all(any(one(item, state) is None for item in value) for one in wanted) else Mismatch(value)

    return check


def _any_key(entry: Callable[[str], PatternMatcher], glob: str) -> PatternMatcher:
    """A label or annotation key with wildcards.

    Kyverno tries one matching key, chosen by chance. This tries all, and gives the strictest of those outcomes.
    """
    matches, literal = compile_glob(glob), entry(glob)

    def check(value: Object, state: RuleState) -> Mismatch | None:
        state.request.spend(len(value))
        outcomes = [entry(key)(value, state) for key in value if matches(key)] or [literal(value, state)]
        failure = None
        for found in outcomes:
            if found and found.kind < DIRECT_SKIP and (state.goes_on or not failure):
                failure = found.joined(failure)
        return failure or (None if None in outcomes else outcomes[0])

    return check
