"""Checks each step of a path: a key of a map, or a way into a list."""

from collections import deque
from collections.abc import Sequence
from typing import Final

from webhook.base.data import EACH_ITEM, Path, format_path
from webhook.base.text import closest, shorten
from webhook.expr.tree import Node
from webhook.lint.builtin import of_shape
from webhook.lint.context import Context
from webhook.lint.values import ANY, NULL, Type, Value, union

_SEARCH_DEPTH: Final = 4
_SEARCH_TYPES: Final = 300
_ELSEWHERE: Final = {
    ("PodSecurityContext", "SecurityContext"): "only a container's securityContext has it",
    ("SecurityContext", "PodSecurityContext"): "only the pod's securityContext has it",
    ("Container", "PodSpec"): "it is a field of the pod: pod.spec.{}",
    ("Container", "PodSecurityContext"): "it is a field of the pod: pod.spec.securityContext.{}",
}
_NULL_WHEN: Final = {
    "object": "a DELETE has only oldObject",
    "oldObject": "only UPDATE and DELETE have one; see match.operations",
    "namespaceObject": "the matched kinds are in no namespace",
}


def field(context: Context, node: Node, holder: Value, key: str) -> Value:
    """The value of a key. After a mistake it is unknown, so that one mistake gives one note."""
    if not holder.known or not holder.present:
        return ANY
    maps = [option for option in holder.options if option.json == "object"]
    if not maps:
        _not_a_map(context, node, holder, key)
        return ANY
    named = [value for each in maps if (value := each.field(key))]
    others = [each.rest.or_null().with_gap(key) for each in maps if each.rest and key not in each.fields]
    if not named:
        if not others:
            _unknown(context, node, maps, key)
            return ANY
        _unusual_key(context, node, maps, key)
    if key == "stringData" and all(each.name == "Secret" for each in maps if key in each.fields) and not others:
        context.report(node, "always-null", "the API server has already moved stringData into data", "read data")
        return ANY
    result = union([*named, *others])
    if result.options == (NULL,) and key in _NULL_WHEN:
        context.report(node, "always-null", f"{key} is always null in this policy", _NULL_WHEN[key])
        return ANY
    if len(named) + len(others) < len(maps):
        _of_some_workloads(context, node, maps, key)
    elif len(maps) == len(holder.options):
        return result
    return result.or_null().with_gap(result.gap or holder.gap)


def require(context: Context, node: Node, source: Value, json: str, step: str) -> bool:
    """Whether a step that needs a list, or a map, can work. `node` is what it is applied to."""
    if source.may_be(json) or not source.present:
        return source.known and bool(source.present)
    help = {
        "array": "write [*] for a list's items",
        "object": "write .* for a map's values, or items() for its entries",
    }
    wanted = "a list" if json == "array" else "a map"
    message = f"{step} needs {wanted}, and this is {source}, so the result is always null"
    context.report(node, "wrong-step", message, next((help[kind] for kind in source.kinds if kind in help), ""))
    return False


def _not_a_map(context: Context, node: Node, holder: Value, key: str) -> None:
    if _is_word(context, node):
        help = f"a string is written '{key}', and the item itself @"
    elif "array" in holder.kinds:
        help = f"write [*].{format_path((key,))} for that of every item, or use forEach"
    else:
        help = 'put a key with "." in double quotes: labels."app.kubernetes.io/name"' * ("string" in holder.kinds)
    context.report(node, "wrong-step", f'{holder} has no field "{shorten(key, 80)}", so this is always null', help)


def _is_word(context: Context, node: Node) -> bool:
    """It stands alone after a comparison or a comma, where a string was probably meant."""
    before = context.expression.text[: node.offset].rstrip()
    return node.type == "field" and (
        before.endswith(("==", "!=", ",")) or (context.is_quoted(node) and before[-1:] != ".")
    )


def _unknown(context: Context, node: Node, maps: Sequence[Type], key: str) -> None:
    names = list(dict.fromkeys(each.name for each in maps if each.name and each.name != "EphemeralContainer"))
    where = f" in {' or '.join(names)}" if 0 < len(names) <= 2 else " in any of the matched kinds" if names else ""
    keys = {name for each in maps for name in each.fields}
    meant = closest(key[:80], keys)
    help = f'did you mean "{meant}"?' if meant else ""
    if _is_word(context, node) and (context.is_quoted(node) or not closest(key[:80], keys, 0.8)):
        quotes = "double quotes name a field" if context.is_quoted(node) else "a bare word names a field"
        help = f"{quotes}; a string is written '{key}'"
    elif not closest(key[:80], keys, 0.85):
        help = _elsewhere(maps, key) or help
    if not help and len(keys) <= 12:
        help = f"expected one of: {', '.join(sorted(keys))}"
    # Whoever replaces a param may give it keys that its default lacks.
    tunable = not meant and all(each.origin == "params" for each in maps)
    message = f'unknown field "{shorten(key, 80)}"{where or " in params" * (maps[0].origin == "params")}'
    context.report(node, "unknown-field", message, help, level="warning" if tunable else "error")


def _elsewhere(maps: Sequence[Type], key: str) -> str:
    """Where a key that is spelt right does belong."""
    for (here, there), help in _ELSEWHERE.items():
        elsewhere = any(each.name == here for each in maps) and key in of_shape(f"core.v1.{there}").options[0].fields
        if elsewhere and not (there == "PodSecurityContext" and here == "Container" and _beneath(maps, key)):
            return help.format(key)
    if not (path := _beneath(maps, key)):
        return ""
    return f"did you mean {format_path(path)}?"


def _beneath(maps: Sequence[Type], key: str) -> Path:
    pending: deque[tuple[Type, Path]] = deque((each, ()) for each in maps)
    for _ in range(_SEARCH_TYPES):
        if not pending:
            break
        each, path = pending.popleft()
        if key in each.fields:
            return (*path, key)
        if each.json == "array" and each.rest:
            pending += [(item, (*path, EACH_ITEM)) for item in each.rest.present]
        elif len(path) < _SEARCH_DEPTH:
            values = [(name, value) for name, value in each.fields.items() if isinstance(value, Value)]
            pending += [(o, (*path, name)) for name, value in values for o in value.present if o.fields or o.rest]
    return ()


def _unusual_key(context: Context, node: Node, maps: Sequence[Type], key: str) -> None:
    """Any key may be there, but this one is very like one that is known."""
    if meant := closest(key[:80], {name for each in maps for name in each.fields}, 0.8):
        resource = all(each.name == "ResourceList" for each in maps)
        message = f'"{key}" is not the name of a resource' if resource else f'"{key}" may be misspelt'
        help = f"did you mean {format_path((meant,))}?" if "-" in meant else f'did you mean "{meant}"?'
        context.report(node, "unknown-field", message, help, level="error" if resource else "warning")


def _of_some_workloads(context: Context, node: Node, maps: Sequence[Type], key: str) -> None:
    """`object.spec` is a pod's spec only in a Pod, and `object.spec.template` is in no Pod."""
    pod = next((each for each in maps if each.name == "PodSpec"), None)
    if not pod or not any({"template", "jobTemplate"} & set(each.fields) for each in maps):
        return
    if key in pod.fields:
        message, help = f'object.spec has "{key}" in a Pod, and not in its controllers', f"write pod.spec.{key}"
    else:
        message = f'object.spec has no "{key}" in a Pod, which the policy also matches'
        help = '"pod" is the pod or its template' if "emplate" in key else "name the kinds that have it, or add a when"
    guards = ("kind", "requestKind", "resource", key, *(("template",) if key in pod.fields else ()))
    context.report(node, "pod-only-field", message, help, level="warning", unless_tested=guards)
