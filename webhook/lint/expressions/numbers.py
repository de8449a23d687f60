"""Comparisons with a number that go wrong for some objects: the field can be a string, or is absent when zero."""

from typing import Final

from webhook.expr.tree import Node
from webhook.lint.expressions.reporter import LintReporter, last_name, text
from webhook.lint.types.values import INT_OR_STRING, TypeUnion

#: A rule that mentions one of these has thought of strings, as in `type(x) == 'number'`.
_STRING_GUARDS: Final = ("number", "string")
_MIRRORED: Final = {"lt": "gt", "lte": "gte", "gt": "lt", "gte": "lte"}


def check_numbers(reporter: LintReporter, node: Node) -> None:
    left, right = node.children
    for side, other, relation in ((left, right, node.value), (right, left, _MIRRORED.get(node.value))):
        value, bound = reporter.values[side], reporter.values[other]
        if bound.kinds != {"number"}:
            continue
        if "string" in value.kinds and any(option.name == INT_OR_STRING for option in value.present):
            if not _is_compared_with_string(reporter, side):
                _report_int_or_string(reporter, side)
        elif node.value in _MIRRORED and value.nullable and _holds_for_zero(str(relation), bound):
            _check_absent_zero(reporter, node, side, value)


def _is_compared_with_string(reporter: LintReporter, side: Node) -> bool:
    """Whether the expression tests both forms, as in ``x != `0` && x != '0%'``."""
    pairs = (each.children for each in reporter.values if each.type == "comparator")
    others = (
        other
        for pair in pairs
        for one, other in (pair, pair[::-1])
        if one.type == side.type and text(one) == text(side)
    )
    return any(reporter.values[other].kinds == {"string"} for other in others)


def _report_int_or_string(reporter: LintReporter, side: Node) -> None:
    is_port = str(last_name(side).value).lower().endswith("port")
    example = "a port's name" if is_port else "a percentage"
    help = f"test type({text(side)}) == 'number' first" if is_port else f"compare int_or_percent({text(side)}, total)"
    message = f"{text(side)} can be a string, such as {example}, which is never equal to, above or below a number"
    reporter.report(side, "int-or-string", message, help, level="warning", unless_tested=_STRING_GUARDS)


def _holds_for_zero(relation: str, bound: TypeUnion) -> bool:
    """Whether 0 is within a bound. One that is worked out is taken to be positive."""
    limit = next((each for option in bound.present for each in option.values), 1)
    return bool({"lt": limit > 0, "lte": limit >= 0, "gt": limit < 0, "gte": limit <= 0}[relation])


def _check_absent_zero(reporter: LintReporter, comparison: Node, side: Node, value: TypeUnion) -> None:
    key = next((option.name for option in value.present if option.json == "number" and option.dropped), "")
    # A filter such as [?hostPort < `1024`] is meant to pass over the items that lack the field.
    filters = (each.children[2] for each in reporter.expression.tree.walk() if each.type == "filter_projection")
    if key and not any(comparison in condition.walk() for condition in filters):
        message = f"the API server leaves {key} out when it is 0, so this is not true for 0"
        message += ", as when a workload is scaled to zero" if key == "replicas" else ""
        help = f"write not_null({text(side)}, `0`)"
        guard = last_name(side).value if last_name(side).type == "field" else key
        reporter.report(side, "absent-when-zero", message, help, level="warning", unless_tested=[guard])
