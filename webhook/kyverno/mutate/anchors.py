"""The anchors of a `patchStrategicMerge`, compiled to closures that leave a plain patch for one object."""

from collections.abc import Callable, Iterator
from typing import Final, TypeAlias

from msgspec import UNSET

from webhook.base.data import EACH_ITEM, JSON, Object, Path, children
from webhook.expr.errors import EvaluationError
from webhook.kyverno.mutate.merge import ItemPatch
from webhook.kyverno.validate.pattern_syntax import ADDITION, CONDITIONAL, GLOBAL, PLAIN, parse_key
from webhook.kyverno.validate.patterns import compile_pattern
from webhook.kyverno.variables.scalars import to_text
from webhook.kyverno.variables.scope import RuleState
from webhook.kyverno.variables.templates import Slot, fill

#: Takes a part of the object, UNSET if that is absent, and gives the patch for it, UNSET if there is none.
Resolver: TypeAlias = Callable[[JSON, RuleState], JSON]
_Test: TypeAlias = Callable[[JSON, RuleState], bool]
_Key: TypeAlias = str | Slot
_CONDITIONS: Final = (GLOBAL, CONDITIONAL)


class Unmet(Exception):
    """A condition does not hold. `sort` is that of its anchor."""

    def __init__(self, sort: str) -> None:
        self.sort = sort


def _text_of(key: _Key) -> str:
    return key.text if isinstance(key, Slot) else key


def _sort_of(key: _Key) -> str:
    """The anchors of validation mean nothing here, so their marks are part of the key."""
    sort = parse_key(_text_of(key))[0]
    return sort if sort in (ADDITION, *_CONDITIONS) else PLAIN


def _name_of(key: _Key) -> Callable[[RuleState], str]:
    """The key in the object. What a variable gives is never taken for an anchor."""
    is_plain = _sort_of(key) == PLAIN

    def bare(text: str) -> str:
        return text if is_plain else text.strip().partition("(")[2][:-1]

    if isinstance(key, Slot):
        return lambda state: bare(state.slots[key.index])
    name = bare(key)
    return lambda state: name


def _sorts_in(skeleton: JSON) -> set[str]:
    """The sorts of the anchors at any depth."""
    own = {_sort_of(key) for key in skeleton} - {PLAIN} if type(skeleton) is dict else set()
    return own.union(*(_sorts_in(child) for _, child in children(skeleton)))


def has_anchors(skeleton: JSON) -> bool:
    """Without any, a patch is the same whatever the object holds."""
    return bool(_sorts_in(skeleton))


def picked_by_name(skeleton: JSON) -> tuple[Path, Slot] | None:
    """For a patch that is all about the item of one list with `(name): "{{ ... }}"`, that list's path and the name."""
    path: Path = ()
    while type(skeleton) is dict and len(skeleton) == 1:
        ((key, skeleton),) = skeleton.items()
        if type(key) is not str or _sort_of(key) != PLAIN:
            return None
        path += (key,)
    template = skeleton[0] if type(skeleton) is list and len(skeleton) == 1 else None
    name = template.get("(name)") if type(template) is dict and GLOBAL not in _sorts_in(template) else None
    return (path, name) if type(name) is Slot else None


def _has_slots(skeleton: JSON) -> bool:
    return type(skeleton) is Slot or any(_has_slots(step) or _has_slots(child) for step, child in children(skeleton))


def patch_reads(skeleton: JSON, at: Path = ()) -> Iterator[Path]:
    """The fields that a patch tests or writes."""
    if type(skeleton) is dict and skeleton and all(type(key) is str and key[:1] != "$" for key in skeleton):
        for key, child in skeleton.items():
            yield from patch_reads(child, (*at, key if _sort_of(key) == PLAIN else parse_key(key)[1]))
    else:
        yield at
        for item in skeleton if type(skeleton) is list else ():
            yield from patch_reads(item, (*at, EACH_ITEM))


def compile_patch(skeleton: JSON, tested: bool = True) -> Resolver:
    """The resolver may raise `Unmet`. Without `tested`, conditions are dropped unread."""
    if _sorts_in(skeleton):
        return _map(skeleton, tested) if type(skeleton) is dict else _list(skeleton, tested)
    if _has_slots(skeleton):
        return lambda value, state: _pruned(fill(skeleton, state.slots))
    constant = _pruned(skeleton)
    return lambda value, state: constant


def _pruned(patch: JSON) -> JSON:
    """Kyverno drops empty maps, even those that the author wrote, and the lists that only held such maps."""
    if type(patch) is dict:
        return {key: kept for key, child in patch.items() if (kept := _pruned(child)) is not UNSET} or UNSET
    if type(patch) is list and patch:
        return [kept for item in patch if (kept := _pruned(item)) is not UNSET] or UNSET
    return patch


def _as_compared(value: JSON) -> JSON:
    return value if type(value) in (dict, list) else to_text(value)


def _condition(pattern: JSON) -> _Test:
    """A validate pattern, except that a scalar on either side is compared as text."""
    if type(pattern) is Slot:
        return lambda value, state: _condition(state.slots[pattern.index])(value, state)
    matcher = compile_pattern(_as_compared(pattern))
    return lambda value, state: matcher(_as_compared(value), state) is None


def _map(skeleton: dict[_Key, JSON], tested: bool) -> Resolver:
    conditions: list[tuple[str, Callable[[RuleState], str], _Test | None]] = []
    fields = []
    for key in sorted(skeleton, key=lambda key: (_sort_of(key) != GLOBAL, _text_of(key))):
        sort, name, child = _sort_of(key), _name_of(key), skeleton[key]
        if sort not in _CONDITIONS:
            fields.append((name, sort == ADDITION, compile_patch(child, tested)))
        elif type(child) is dict and ADDITION in map(_sort_of, child):
            # Such a condition asks only that the key be there, and its value is a patch.
            conditions.append((sort, name, None))
            fields.append((name, False, compile_patch(child, tested=False)))
        else:
            conditions.append((sort, name, _condition(child)))

    def resolve(value: JSON, state: RuleState) -> JSON:
        present: Object = value if type(value) is dict else {}
        for sort, name, holds in conditions if tested else ():
            key = name(state)
            if key not in present or (holds and not holds(present[key], state)):
                raise Unmet(sort)
        patch = {}
        for name, only_if_absent, inner in fields:
            key = name(state)
            if not (only_if_absent and key in present):
                change = inner(present.get(key, UNSET), state)
                if change is not UNSET:
                    patch[key] = change
        return patch or UNSET

    return resolve


def _list(skeleton: list[JSON], tested: bool) -> Resolver:
    """An element with an anchor at any depth is a template, which is tried on each item of the object's list."""
    plain = [compile_patch(item) for item in skeleton if not _sorts_in(item)]
    anchored = [item for item in skeleton if tested and type(item) is dict and _sorts_in(item)]
    templates = [(_require if GLOBAL in _sorts_in(item) else _patch_items, compile_patch(item)) for item in anchored]

    def resolve(value: JSON, state: RuleState) -> JSON:
        if value is not UNSET and value is not None and type(value) is not list:
            raise EvaluationError("the patch has a list where the object has none")
        patch = [change for each in plain if (change := each(UNSET, state)) is not UNSET]
        items = [UNSET] if value is UNSET else value or []
        state.request.spend(10 * len(items) * len(templates))
        for use, template in templates:
            patch += use(template, items, state)
        return patch or UNSET

    return resolve


def _patch_items(template: Resolver, items: list[JSON], state: RuleState) -> list[ItemPatch]:
    """A patch for each item that has a name and meets the template's conditions."""
    patches = []
    for item in items:
        if type(item) is dict and item.get("name") is not None:
            try:
                patch = template(item, state)
            except Unmet:
                continue
            if patch is not UNSET:
                patches.append(ItemPatch(item, {**patch, "name": item["name"]}))
    return patches


def _require(template: Resolver, items: list[JSON], state: RuleState) -> list[ItemPatch]:
    """A template with a global anchor patches nothing. Raises `Unmet` if items fail that anchor and none meets it."""
    failed = False
    for item in items:
        try:
            template(item, state)
        except Unmet as unmet:
            failed |= unmet.sort == GLOBAL
        else:
            return []
    if failed:
        raise Unmet(GLOBAL)
    return []
