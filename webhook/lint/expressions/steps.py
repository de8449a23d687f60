"""Checks each step of a path: a key of a map, or a way into a list."""

from collections import deque
from collections.abc import Sequence
from typing import Final

from webhook.base.data import EACH_ITEM, Path, format_path
from webhook.base.text import closest, shorten
from webhook.expr.tree import Node
from webhook.lint.expressions.reporter import LintReporter
from webhook.lint.notes import Level
from webhook.lint.spelling import is_slip
from webhook.lint.types.catalog import of_type
from webhook.lint.types.infer import is_always_null
from webhook.lint.types.values import Type, TypeUnion
from webhook.policy.names import OLD_NAMES

_SEARCH_DEPTH: Final = 4
_SEARCH_TYPES: Final = 300
_ELSEWHERE: Final = {
    ("PodSecurityContext", "SecurityContext"): "only a container's securityContext has it",
    ("SecurityContext", "PodSecurityContext"): "only the pod's securityContext has it",
    ("Container", "PodSpec"): "it is a field of the pod: pod.spec.{}",
    ("Container", "PodSecurityContext"): "it is a field of the pod: pod.spec.securityContext.{}",
}
_STEP_NAMES: Final = {
    "index": "an index",
    "slice": "a slice",
    "projection": '"[*]"',
    "value_projection": '".*"',
    "filter_projection": "a filter",
    "flatten": '"[]"',
}
_WAYS_IN: Final = {
    "array": "write [*] for a list's items",
    "object": "write .* for a map's values, or items() for its entries",
}
_NULL_WHEN: Final = {
    "object": "a DELETE has only oldObject",
    **dict.fromkeys(OLD_NAMES, "only UPDATE and DELETE have one; see match.operations"),
    "namespaceObject": "the matched kinds are in no namespace",
}


def check_step(reporter: LintReporter, node: Node) -> None:
    source, spot = reporter.inference.steps[node]
    if not source.known or not source.present:
        return
    if node.type not in _STEP_NAMES:
        _check_key(reporter, node, source, node.value)
        return
    needed, wanted = ("object", "a map") if node.type == "value_projection" else ("array", "a list")
    if needed not in source.kinds:
        message = f"{_STEP_NAMES[node.type]} needs {wanted}, and this is {source}, so the result is always null"
        help = next((advice for kind, advice in _WAYS_IN.items() if kind in source.kinds), "")
        reporter.report(spot, "wrong-step", message, help)


def _check_key(reporter: LintReporter, node: Node, holder: TypeUnion, key: str) -> None:
    maps, found = holder.maps, holder.under(key)
    if not maps:
        _not_a_map(reporter, node, holder, key)
    elif not found:
        _unknown(reporter, node, maps, key)
    elif not is_always_null(holder, key):
        if not any(key in each.fields for each in maps):
            _unusual_key(reporter, node, maps, key)
        if len(found) < len(maps):
            _of_some_workloads(reporter, node, maps, key)
    elif key == "stringData":
        reporter.report(node, "always-null", "the API server has already moved stringData into data", "read data")
    else:
        reporter.report(node, "always-null", f"{key} is always null in this policy", _NULL_WHEN[key])


def _not_a_map(reporter: LintReporter, node: Node, holder: TypeUnion, key: str) -> None:
    help = ""
    if _is_word(reporter, node):
        help = f"a string is written '{key}', and the item itself @"
    elif "array" in holder.kinds:
        help = f"write [*].{format_path((key,))} for that of every item, or use forEach"
    elif "string" in holder.kinds:
        help = 'put a key with "." in double quotes: labels."app.kubernetes.io/name"'
    reporter.report(node, "wrong-step", f'{holder} has no field "{shorten(key, 80)}", so this is always null', help)


def _is_word(reporter: LintReporter, node: Node) -> bool:
    """Whether a field stands alone after a comparison or a comma, where a string was probably meant."""
    before = reporter.expression.text[: node.offset].rstrip()
    return node.type == "field" and (
        before.endswith(("==", "!=", ",")) or (reporter.is_quoted(node) and before[-1:] != ".")
    )


def _unknown(reporter: LintReporter, node: Node, maps: Sequence[Type], key: str) -> None:
    names = list(dict.fromkeys(each.name for each in maps if each.name and each.name != "EphemeralContainer"))
    if names:
        where = f" in {' or '.join(names)}" if len(names) <= 2 else " in any of the matched kinds"
    else:
        where = " in params" if maps[0].origin == "params" else ""
    keys = {name for each in maps for name in each.fields}
    meant = closest(key[:80], keys)
    help = suggestion = f'did you mean "{meant}"?' if meant else ""
    if _is_word(reporter, node) and (reporter.is_quoted(node) or not closest(key[:80], keys, 0.8)):
        quotes = "double quotes name a field" if reporter.is_quoted(node) else "a bare word names a field"
        help = f"{quotes}; a string is written '{key}'"
    elif not closest(key[:80], keys, 0.85):
        help = _elsewhere(maps, key) or help
    if not help and len(keys) <= 12:
        help = f"expected one of: {', '.join(sorted(keys))}"
    # Whoever replaces a param may give it keys that its default lacks.
    tunable = not meant and all(each.origin == "params" for each in maps)
    message = f'unknown field "{shorten(key, 80)}"{where}'
    misspelt = help == suggestion and is_slip(key, meant)
    reporter.report(node, "unknown-field", message, help, level="warning" if tunable else "error", misspelt=misspelt)


def _elsewhere(maps: Sequence[Type], key: str) -> str:
    """Help that says where a key belongs, if it is spelt right but is in the wrong place."""
    for (here, there), help in _ELSEWHERE.items():
        elsewhere = any(each.name == here for each in maps) and key in of_type(f"core.v1.{there}").options[0].fields
        if elsewhere and not (there == "PodSecurityContext" and here == "Container" and _beneath(maps, key)):
            return help.format(key)
    return f"did you mean {format_path(path)}?" if (path := _beneath(maps, key)) else ""


def _beneath(maps: Sequence[Type], key: str) -> Path:
    """The shortest path from these maps down to a field named `key`. Empty if none is near."""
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
            values = [(name, value) for name, value in each.fields.items() if isinstance(value, TypeUnion)]
            pending += [(o, (*path, name)) for name, value in values for o in value.present if o.fields or o.rest]
    return ()


def _unusual_key(reporter: LintReporter, node: Node, maps: Sequence[Type], key: str) -> None:
    """Report a key of an open map that is very like one of its known keys."""
    keys = {name for each in maps for name in each.fields}
    if keys and (meant := closest(key[:80], keys, 0.8)):
        resource = all(each.name == "ResourceList" for each in maps)
        message = f'"{key}" is not the name of a resource' if resource else f'"{key}" may be misspelt'
        help = f"did you mean {format_path((meant,))}?" if "-" in meant else f'did you mean "{meant}"?'
        level: Level = "error" if resource else "warning"
        reporter.report(node, "unknown-field", message, help, level=level, misspelt=is_slip(key, meant))


def _of_some_workloads(reporter: LintReporter, node: Node, maps: Sequence[Type], key: str) -> None:
    """Report a key of `object.spec` that only a Pod has, or only its controllers, where both are matched."""
    pod = next((each for each in maps if each.name == "PodSpec"), None)
    if not pod or not any({"template", "jobTemplate"} & set(each.fields) for each in maps):
        return
    if key in pod.fields:
        message, help = f'object.spec has "{key}" in a Pod, and not in its controllers', f"write pod.spec.{key}"
    else:
        message = f'object.spec has no "{key}" in a Pod, which the policy also matches'
        help = '"pod" is the pod or its template' if "emplate" in key else "name the kinds that have it, or add a when"
    guards = ("kind", "requestKind", "resource", key, *(("template",) if key in pod.fields else ()))
    reporter.report(node, "pod-only-field", message, help, level="warning", unless_tested=guards)
