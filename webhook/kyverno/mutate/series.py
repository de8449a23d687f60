"""Joins the merge patches of a `foreach` that each name other items of one list, so that it is gone through once."""

from collections.abc import Iterable, Iterator

from webhook.base.changes import Change, applied
from webhook.base.data import JSON, Object, Path
from webhook.kube.schema.merging import merge_field
from webhook.kyverno.mutate.merge import DIRECTIVE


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
    return (path, item) if type(item) is dict and type(item.get("name")) is str and DIRECTIVE not in item else None
