"""Merges a strategic merge patch, whose anchors have been resolved, into an object. Neither is changed."""

from typing import Final

from msgspec import UNSET, Struct

from webhook.base.data import JSON, Object, type_name
from webhook.expr.budget import Context
from webhook.expr.errors import EvaluationError
from webhook.kube.schema.merging import merge_field, type_of_kind
from webhook.kyverno.variables.scalars import to_text

DIRECTIVE: Final = "$patch"
#: By merge key, the field that tells apart the items that share it, such as one port number in TCP and in UDP.
_SECOND_KEYS: Final = {"containerPort": "protocol", "port": "protocol", "topologyKey": "whenUnsatisfiable"}


class ItemPatch(Struct):
    """In a list of a patch: what an element with anchors makes of one item of the object's list."""

    item: Object
    patch: Object


def schema_of(resource: Object) -> str:
    return type_of_kind(str(resource.get("apiVersion", "")), str(resource.get("kind", "")))


def merge_patch(resource: Object, patch: JSON, budget: Context) -> JSON:
    """Raises `EvaluationError` if the patch does not fit the object."""
    return _merged(resource, patch, "the object", schema_of(resource), None, budget)


def _merged(old: JSON, patch: JSON, name: str, schema: str, merge_key: str | None, budget: Context) -> JSON:
    """The new value of the field `name`, or UNSET if the patch removes it."""
    if patch is None:
        return UNSET
    kind = type(patch)
    if old is not None and type(old) is not kind and {type(old), kind} & {dict, list}:
        raise EvaluationError(f"{name} is of type {type_name(old)}, and its patch of type {type_name(patch)}")
    if kind is dict:
        return _merged_map(old or {}, patch, schema, budget)
    if kind is not list:
        return to_text(patch) if type(old) is str else patch
    budget.spend(len(old or ()) + len(patch))
    if merge_key is None:
        return _replaced_list(old or [], patch, schema, budget)
    return _KeyedList(name, schema, merge_key, budget).merged(old or [], patch)


def _directive(patch: JSON) -> str:
    directive = patch.get(DIRECTIVE, "merge") if type(patch) is dict else "merge"
    if directive not in ("merge", "replace", "delete"):
        raise EvaluationError(f"{DIRECTIVE} must be merge, replace or delete")
    return str(directive)


def _merged_map(old: Object, patch: Object, schema: str, budget: Context) -> JSON:
    directive = _directive(patch)
    if directive == "delete":
        return UNSET
    budget.spend(len(old) // 8 + len(patch))
    new = {} if directive == "replace" else old.copy()
    for key, change in patch.items():
        if key == DIRECTIVE:
            continue
        field_type, merge_key = merge_field(schema, key) if type(change) in (dict, list) else ("", None)
        value = _merged(new.get(key), change, key, field_type, merge_key, budget)
        if value is UNSET:
            new.pop(key, None)
        else:
            new[key] = value
    return new


def _in_place(old: list[JSON], patches: list[ItemPatch], schema: str, budget: Context) -> list[JSON]:
    """A list in which each patch is merged into the item that it was made for."""
    patched: dict[int, JSON] = {}
    for each in patches:
        if (item := patched.get(id(each.item), each.item)) is not UNSET:
            patched[id(each.item)] = _merged_map(item, each.patch, schema, budget)
    return [new for item in old if (new := patched.get(id(item), item)) is not UNSET]


def _replaced_list(old: list[JSON], patch: list[JSON], schema: str, budget: Context) -> list[JSON]:
    """A list with no merge key. Kyverno would replace it even with what anchors gave, and so lose all other fields."""
    targeted = [each for each in patch if type(each) is ItemPatch]
    plain = [each for each in patch if type(each) is not ItemPatch]
    return plain + _in_place(old, targeted, schema, budget) if targeted else plain


class _KeyedList(Struct):
    """A list whose items are told apart by a merge key, or by their value if that is empty."""

    name: str
    schema: str
    key: str
    budget: Context

    def merged(self, old: list[JSON], patch: list[JSON]) -> JSON:
        """The items that the patch names come first, in its order."""
        changes, targeted = [], []
        for each in patch:
            if type(each) is ItemPatch and self.key not in each.patch:
                targeted.append(each)
            elif type(each) is dict and each.keys() == {DIRECTIVE}:
                if _directive(each) == "delete":
                    return UNSET
                old = [] if _directive(each) == "replace" else old
            elif each is not None:
                changes.append(each.patch if type(each) is ItemPatch else each)
        if targeted:
            old = _in_place(old, targeted, self.schema, self.budget)
        if self.key and any(type(each) is not dict or each.get(self.key) is None for each in changes):
            raise EvaluationError(f"each item in a patch of {self.name} needs a {self.key}")
        second = _SECOND_KEYS.get(self.key, "")
        if second and any(type(each) is dict and each.get(second) for each in (*old, *changes)):
            return self._by_two_keys(old, changes, second)
        return self._by_one_key(old, changes)

    def _by_one_key(self, old: list[JSON], changes: list[JSON]) -> list[JSON]:
        # An object may have two items with one key, such as a variable that is set twice. Both are kept.
        keys = [self._key_of(item) for item in old]
        named: dict[str, list[JSON]] = {self._key_of(change): [] for change in changes}
        for key, item in zip(keys, old, strict=True):
            if key in named:
                named[key].append(item)
        for change in changes:
            items = named[key := self._key_of(change)] or [None]
            named[key] = [new for item in items if (new := self._item(item, change)) is not UNSET]
        rest = [item for key, item in zip(keys, old, strict=True) if key not in named]
        return [item for items in named.values() for item in items] + rest

    def _by_two_keys(self, old: list[JSON], changes: list[JSON], second: str) -> list[JSON]:
        """New items go first and the others stay in place. A change is ignored if only one side has the second key."""
        added: list[JSON] = []
        items = old.copy()
        for change in changes:
            self.budget.spend(len(items))
            key, wanted = self._key_of(change), change.get(second)
            alike = {n: item.get(second) for n, item in enumerate(items) if self._has_key(item, key)}
            for index in (n for n, found in alike.items() if found == wanted):
                items[index] = self._item(items[index], change)
            if all(found and wanted and found != wanted for found in alike.values()):
                added.append(self._item(None, change))
        return [item for item in (*added, *items) if item is not UNSET]

    def _has_key(self, item: JSON, key: str) -> bool:
        return type(item) is dict and self._key_of(item) == key

    def _key_of(self, item: JSON) -> str:
        return to_text(item.get(self.key) if self.key and type(item) is dict else item)

    def _item(self, old: JSON, change: JSON) -> JSON:
        if old is not None and _directive(change) == "replace":
            return old  # Kyverno's merge cannot replace one item, and leaves it as it was.
        return _merged(old, change, f"an item of {self.name}", self.schema, None, self.budget)
