"""Joins the merge patches of a `foreach` that each name other items of one list, so that it is gone through once."""

import re
from collections.abc import Iterable, Iterator, Sequence

from webhook.base.changes import Change, applied
from webhook.base.data import JSON, Object, Path, dig
from webhook.kube.schema.merging import merge_field
from webhook.kyverno.mutate.merge import DIRECTIVE, ItemPatch, schema_of
from webhook.kyverno.variables.scalars import as_duration, as_quantity

_WORD = re.compile(r"[A-Za-z_][\w.-]*").fullmatch


def narrowed(resource: Object, path: Path, names: Sequence[JSON]) -> Iterator[Object] | None:
    """For each name, the object with only that name's items in a list. Anchors then need not go through the others.

    None unless the list is merged by name, and no two names can pick the same item.
    """
    schema, merge_key, items = schema_of(resource), None, dig(resource, path)
    for key in path:
        schema, merge_key = merge_field(schema, str(key))
    if merge_key != "name" or type(items) is not list or not all(map(_matches_only_itself, names)):
        return None
    named: dict[JSON, list[JSON]] = {name: [] for name in names}
    if len(named) < len(names) or any(type(dig(item, ("name",))) is not str for item in items):
        return None
    for item in items:
        named.get(item["name"], []).append(item)
    return (applied(resource, [Change("set", path, own)]) for own in named.values())


def _matches_only_itself(pattern: JSON) -> bool:
    return type(pattern) is str and bool(_WORD(pattern)) and as_quantity(pattern) is as_duration(pattern) is None


def joined(patches: Iterable[JSON], schema: str) -> Iterator[JSON]:
    """Fewer patches that, merged in turn into an object of that schema, do what these would."""
    held_at: Path = ()
    held: dict[str, Object] = {}
    for patch in patches:
        path, item = _one_named_item(patch, schema) or ((), {})
        if held and (path != held_at or item["name"] in held):
            yield _patch_of(held_at, held)
            held = {}
        if path:
            held_at, held[item["name"]] = path, item
        else:
            yield patch
    if held:
        yield _patch_of(held_at, held)


def _patch_of(path: Path, items: dict[str, Object]) -> JSON:
    # Each merge would have moved its item to the front.
    return applied({}, [Change("set", path, [*reversed(items.values())])])


def _one_named_item(patch: JSON, schema: str) -> tuple[Path, Object] | None:
    """The path of a list that is merged by name, and the item for it, if a patch holds nothing else."""
    path: Path = ()
    merge_key = None
    while type(patch) is dict and len(patch) == 1:
        ((key, patch),) = patch.items()
        schema, merge_key = merge_field(schema, key)
        path += (key,)
    item = patch[0] if merge_key == "name" and type(patch) is list and len(patch) == 1 else None
    item = item.patch if type(item) is ItemPatch else item
    return (path, item) if type(item) is dict and type(item.get("name")) is str and DIRECTIVE not in item else None
