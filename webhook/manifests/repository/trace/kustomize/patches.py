"""Strategic merge patches and JSON patches, as kustomize applies them."""

from typing import Final

from webhook.kube.schema.merging import merge_field, type_of_kind
from webhook.manifests.repository.trace.placed import Placed
from webhook.manifests.repository.trace.traced import pinned

_DIRECTIVE: Final = "$patch"


def merge_patch(target: Placed, patch: Placed) -> None:
    """Merges a patch into an object. The lists of a custom kind have no merge keys, and are replaced."""
    _merge_fields(target, patch, type_of_kind(target["apiVersion"].text, target["kind"].text))


def _merge_fields(target: Placed, patch: Placed, type_name: str) -> None:
    for key, change in patch.fields.items():
        if key.startswith("$"):
            continue
        if change.value is None or change[_DIRECTIVE].text == "delete":
            target.remove(key, change.place)
            continue
        field_type, merge_key = merge_field(type_name, key)
        if merge_key is not None and type(change.value) is list:
            target.fields[key] = _merged_list(target[key], change, merge_key, field_type)
        else:
            target.fields[key] = _merged(target[key], change, field_type)


def _merged(old: Placed, change: Placed, type_name: str) -> Placed:
    if type(change.value) is not dict:
        return change.copy()
    if type(old.value) is not dict or change[_DIRECTIVE].text == "replace":
        old = Placed({}, change.place)
    _merge_fields(old, change, type_name)
    return old


def _merged_list(old: Placed, change: Placed, merge_key: str, item_type: str) -> Placed:
    """The patch's items come first, and then those that it does not name."""

    def key_of(item: Placed) -> str:
        return (item[merge_key] if merge_key else item).text

    directives = [each[_DIRECTIVE].text for each in change.items if each.fields.keys() == {_DIRECTIVE}]
    if type(old.value) is not list or "replace" in directives or "delete" in directives:
        old = Placed([], change.place)
    changes = [each for each in change.items if each.fields.keys() != {_DIRECTIVE}]
    named = {key_of(each) for each in changes}
    by_key = {key_of(each): each for each in reversed(old.items)}
    merged = []
    for each in changes:
        existing, directive = by_key.get(key_of(each)), each[_DIRECTIVE].text
        if existing and directive == "replace":
            merged.append(existing)  # kustomize leaves such an item as it was.
        elif directive != "delete":
            merged.append(_merged(existing or Placed(None, each.place), each, item_type))
    old.value = merged + [each for each in old.items if key_of(each) not in named]
    return old


def json_patch(target: Placed, operations: Placed) -> None:
    for operation in operations.items:
        action, path = operation["op"].text, operation["path"].text
        if action in ("add", "replace"):
            _put(target, path, operation["value"].copy(), replace=action == "replace")
        elif action == "remove":
            _take(target, path, operation)
        elif action in ("move", "copy"):
            source = operation["from"].text
            found = _take(target, source, operation) if action == "move" else _follow(target, _steps(source))
            if found:
                _put(target, path, found.copy(), replace=False)


def _steps(pointer: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def _index(holder: Placed, step: str) -> int | None:
    """The index of an item that is there. kustomize counts from the end if it is negative."""
    size = len(holder.items)
    return int(step) % size if step.removeprefix("-").isdecimal() and -size <= int(step) < size else None


def _follow(node: Placed, steps: list[str]) -> Placed | None:
    for step in steps:
        index = _index(node, step)
        child = node.fields.get(step) if index is None else node.items[index]
        if child is None:
            return None
        node = child
    return node


def _put(target: Placed, pointer: str, value: Placed, replace: bool) -> None:
    steps = _steps(pointer)
    if not steps:
        target.value, target.place = value.value, value.place
    elif holder := _follow(target, steps[:-1]):
        if type(holder.value) is dict:
            holder.fields[steps[-1]] = value
        elif (index := _index(holder, steps[-1])) is None:
            holder.items.append(value)
        elif replace:
            holder.items[index] = value
        else:
            holder.items.insert(index + steps[-1].startswith("-"), value)


def _take(target: Placed, pointer: str, operation: Placed) -> Placed | None:
    steps = _steps(pointer)
    holder, found = _follow(target, steps[:-1]), _follow(target, steps)
    if steps and holder and found:
        if found in holder.items:
            holder.items.remove(found)
        holder.remove(steps[-1], pinned(operation["path"].place))
    return found
