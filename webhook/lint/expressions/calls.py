"""Checks the arguments of a call."""

import re
from collections.abc import Sequence
from typing import Final

from webhook.expr.functions.function import Flow, Function
from webhook.expr.tree import Node
from webhook.expr.values import types_of
from webhook.kube.glob import has_wildcard
from webhook.lint.expressions import logic
from webhook.lint.expressions.reporter import LintReporter, last_name, text
from webhook.lint.types.infer import constant_error, fits
from webhook.lint.types.values import Type, TypeUnion, list_of
from webhook.policy.expression import FUNCTIONS
from webhook.policy.names import OLD_NAMES

#: The position of the argument that is the pattern, in functions whose other argument is the text.
_PATTERN: Final = {"regex_match": 0, "glob_match": 0, "starts_with": 1, "ends_with": 1, "semver_compare": 1}
_LIKE_REGEX: Final = re.compile(r"^\^|\$$|\\\.|\[.-.").search
_SELECTOR_KEYS: Final = frozenset({"matchLabels", "matchExpressions"})
_EMPTY: Final = {"array": "`[]`", "string": "''", "object": "`{}`", "number": "`0`"}


def check_call(reporter: LintReporter, node: Node) -> None:
    function, nodes, arguments = FUNCTIONS[node.value], node.children, reporter.inference.arguments(node)
    fitting = [_check_argument(reporter, function, at, nodes[at], value) for at, value in enumerate(arguments)]
    if not all(fitting):
        return
    if error := constant_error(function, arguments):
        params = [last_name(child).value for child in nodes if last_name(child).type == "field"]
        reporter.report(node, "argument-type", f"{text(node)} gives an error: {error}", unless_tested=params)
    elif function.flow is Flow.BRANCH:
        logic.check_condition(reporter, nodes[0])
    elif function.name in _PATTERN:
        _check_pattern(reporter, node, arguments)
    elif function.name in ("label_match", "selector_match"):
        _check_labels(reporter, node, arguments)
    elif function.name == "contains":
        _check_contains(reporter, nodes, *arguments)
    elif function.name in ("difference", "intersection"):
        first, second = arguments[0].items(), arguments[1].items()
        if first.known and second.known and first.present and second.present and not first.kinds & second.kinds:
            message = f"{list_of(first)} and {list_of(second)} never have an item in common"
            help = "pick a field of each item, such as [*].name" if "object" in first.kinds | second.kinds else ""
            reporter.report(node, "never-equal", message, help)


def _check_argument(reporter: LintReporter, function: Function, position: int, node: Node, value: TypeUnion) -> bool:
    """Returns whether the argument can have the declared type."""
    declared = function.param(position)
    if declared in ("any", "expref") or not value.known:
        return True
    options = declared.split("|")
    wanted = [kind for kind in _EMPTY if kind in types_of(declared)]
    if not fits(value, declared):
        needs = f"{function.name}() needs {' or '.join(options)} as argument {position + 1}"
        joins_text = function.flow is Flow.ALL_ITEMS and value.kinds == {"string"}
        help = "concat_strings() joins strings" if joins_text else _conversion(value, wanted)
        reporter.report(node, "argument-type", f"{needs}, and {text(node)} is {value}", help)
        return False
    if value.gap and "null" not in options:
        empty = _EMPTY[next(kind for kind in wanted if kind in value.kinds)]
        message = f'{function.name}() gives an error for an object that has no "{value.gap}"'
        guards = [*OLD_NAMES, "operation"] if value.gap == "oldObject" else [value.gap]
        help = f"give it a default: {text(node)} || {empty}"
        reporter.report(node, "may-be-null", message, help, level="warning", unless_tested=guards)
    return True


def _conversion(value: TypeUnion, wanted: Sequence[str]) -> str:
    quantities = any(option.name == "quantity" for option in (*value.present, *value.items().present))
    if "array" in value.kinds and "array" not in wanted:
        return "apply it to each item, with forEach or a filter"
    if quantities:
        return "quantity() turns a quantity into a number"
    if "object" in value.kinds and "array" in wanted:
        return "keys(), values() and items() turn a map into a list"
    if "string" in value.kinds and "number" in wanted:
        return "use to_number()"
    return "use to_string()" if "string" in wanted and value.kinds <= {"number", "boolean"} else ""


def _check_pattern(reporter: LintReporter, node: Node, arguments: Sequence[TypeUnion]) -> None:
    name, position = node.value, _PATTERN[node.value]
    pattern, subject = arguments[position], arguments[1 - position]
    if pattern.comes_from("schema") and subject.comes_from("literal", "params"):
        # A field may well hold globs, as a Role's verbs do.
        if name == "glob_match" and not any(has_wildcard(str(option.values[:1])) for option in subject.present):
            return
        message = f"the arguments of {name}() seem to be the wrong way round"
        help = f"write {name}({text(node.children[1])}, {text(node.children[0])})"
        reporter.report(node, "argument-order", message, help, level="error" if name == "regex_match" else "warning")
    elif name == "glob_match" and node.children[0].type == "literal" and _LIKE_REGEX(str(node.children[0].value)):
        message, help = "this glob looks like a regular expression", 'a glob has only "*" and "?"; use regex_match()'
        reporter.report(node.children[0], "never-matches", message, help, level="warning")


def _is_selector(value: TypeUnion) -> bool:
    return bool(value.maps) and all(each.fields.keys() & _SELECTOR_KEYS for each in value.maps)


def _check_labels(reporter: LintReporter, node: Node, arguments: Sequence[TypeUnion]) -> None:
    (first, second), wanted = node.children, arguments[0]
    if _is_selector(arguments[1]):
        message, help = f"{text(second)} is a label selector, not labels", "write selector_match(selector, labels)"
        reporter.report(second, "selector-as-labels", message, help)
    elif node.value == "selector_match":
        if wanted.maps and not any(map(_may_be_selector, wanted.maps)):
            message, help = f"{text(first)} is not a label selector", "label_match() takes a map of labels"
            reporter.report(first, "argument-type", message, help)
    elif _is_selector(wanted):
        message = f"{text(first)} is a label selector, not a map of labels, so its labels never match"
        reporter.report(first, "selector-as-labels", message, f"write selector_match({text(first)}, {text(second)})")
    elif last_name(first).type == "field" and last_name(first).value == "matchLabels":
        message = "this ignores matchExpressions, so a selector that has only those matches everything"
        help = "give the whole selector to selector_match()"
        reporter.report(first, "selector-as-labels", message, help, level="warning", unless_tested=["matchExpressions"])


def _may_be_selector(option: Type) -> bool:
    return bool(option.fields.keys() & _SELECTOR_KEYS or (option.rest and option.rest.kinds != {"string"}))


def _check_contains(reporter: LintReporter, nodes: Sequence[Node], subject: TypeUnion, item: TypeUnion) -> None:
    if not (subject.known and item.known and item.present):
        return
    if subject.kinds == {"string"} and "string" not in item.kinds:
        help = "the list comes first: contains(list, item)" if "array" in item.kinds else ""
        reporter.report(nodes[1], "never-equal", f"a string never contains {item}", help)
    elif subject.kinds == {"array"} and (items := subject.items()).known and items.present:
        if not items.kinds & item.kinds:
            help = "pick a field of each item, such as [*].name" if "object" in items.kinds else ""
            help = "use intersection() or difference() for two lists" if "array" in item.kinds else help
            reporter.report(nodes[1], "never-equal", f"{text(nodes[0])} is {subject}, and never contains {item}", help)
        elif nodes[0].type == "multi_select_list":
            for option in nodes[0].children:
                if (each := reporter.values[option]).kinds == {"string"} and item.kinds == {"string"}:
                    logic.check_equality(reporter, nodes[1], item, option, each, "so it never matches")
