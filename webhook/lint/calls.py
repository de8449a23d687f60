"""Checks the arguments of a call, and works out the type of its result."""

import re
from collections.abc import Sequence
from typing import Final

from webhook.expr.budget import Context as Budget
from webhook.expr.budget import OverBudget
from webhook.expr.calls import invoke
from webhook.expr.errors import EvaluationError
from webhook.expr.functions.function import Function
from webhook.expr.functions.structural import special_form
from webhook.expr.tree import Node
from webhook.expr.values import types_of
from webhook.kube.glob import has_wildcard
from webhook.lint import logic, steps
from webhook.lint.context import Context, last_name, text
from webhook.lint.values import ANY, NULL, NUMBER, STRING, Type, Value, list_of, one, union

_IMAGE: Final = one(
    "object",
    name="the result of image()",
    fields={"registry": STRING, "repository": STRING}
    | {key: STRING.or_null().with_gap(key) for key in ("tag", "digest")},
).or_null()
#: The position of the argument that is the pattern, in functions whose other argument is the text.
_PATTERN: Final = {"regex_match": 0, "glob_match": 0, "starts_with": 1, "ends_with": 1, "semver_compare": 1}
_LIKE_REGEX: Final = re.compile(r"^\^|\$$|\\\.|\[.-.").search
_EMPTY: Final = {"array": "`[]`", "string": "''", "object": "`{}`", "number": "`0`"}


def call(context: Context, node: Node, function: Function) -> Value:
    """The arguments have been visited."""
    nodes = node.children
    arguments = [context.values.get(child, ANY) for child in nodes]
    fitting = [_check_argument(context, function, position, child) for position, child in enumerate(nodes)]
    if not all(fitting) or not _constants_work(context, node, function, arguments):
        return ANY
    if function.name in _PATTERN:
        _check_pattern(context, node, arguments)
    elif function.name == "contains":
        _check_contains(context, nodes, *arguments)
    elif function.name in ("difference", "intersection"):
        _check_overlap(context, node, arguments[0].items(), arguments[1].items())
    return _result(context, node, function, arguments)


def _check_argument(context: Context, function: Function, position: int, node: Node) -> bool:
    declared = function.params[min(position, len(function.params) - 1)]
    value = context.values.get(node, ANY)
    if declared in ("any", "expref") or not value.known:
        return True
    options = declared.split("|")
    wanted = [kind for kind in _EMPTY if kind in types_of(declared)]
    if not any(_fits(each, options) for each in value.present or value.options):
        message = (
            f"{function.name}() needs {' or '.join(options)} as argument {position + 1}, and {text(node)} is {value}"
        )
        context.report(node, "argument-type", message, _conversion(value, wanted))
        return False
    if value.gap and "null" not in options:
        empty = _EMPTY[next(kind for kind in wanted if kind in value.kinds)]
        message = f'{function.name}() gives an error for an object that has no "{value.gap}"'
        help = f"give it a default: {text(node)} || {empty}"
        context.report(node, "may-be-null", message, help, level="warning", unless_tested=[value.gap])
    return True


def _constants_work(context: Context, node: Node, function: Function, arguments: Sequence[Value]) -> bool:
    """Makes the call now if all of its arguments are known, as in `quantity('1GB')`."""
    settled = all(len(each.options) == 1 and each.comes_from("literal", "params") for each in arguments)
    if not (arguments and settled) or function.run is special_form:
        return True
    try:
        invoke(Budget(10_000), function, [each.options[0].values[0] for each in arguments])
    except (ValueError, EvaluationError) as error:
        params = [last_name(child).value for child in node.children if last_name(child).type == "field"]
        context.report(node, "argument-type", f"{text(node)} gives an error: {error}", unless_tested=params)
        return False
    except (ArithmeticError, RecursionError, OverBudget):
        pass
    return True


def _fits(option: Type, declared: Sequence[str]) -> bool:
    if option.json in declared:
        return True
    items = option.rest or ANY
    lists = [each[6:-1] for each in declared if each.startswith("array[")]
    return option.json == "array" and any(items.may_be(kind) for kind in lists)


def _conversion(value: Value, wanted: Sequence[str]) -> str:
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


def _check_pattern(context: Context, node: Node, arguments: Sequence[Value]) -> None:
    name, position = node.value, _PATTERN[node.value]
    pattern, subject = arguments[position], arguments[1 - position]
    if pattern.comes_from("schema") and subject.comes_from("literal", "params"):
        # A field may well hold globs, as a Role's verbs do.
        if name == "glob_match" and not any(has_wildcard(str(option.values[:1])) for option in subject.present):
            return
        message = f"the arguments of {name}() seem to be the wrong way round"
        help = f"write {name}({text(node.children[1])}, {text(node.children[0])})"
        context.report(node, "argument-order", message, help, level="error" if name == "regex_match" else "warning")
    elif name == "glob_match" and node.children[0].type == "literal" and _LIKE_REGEX(str(node.children[0].value)):
        message, help = "this glob looks like a regular expression", 'a glob has only "*" and "?"; use regex_match()'
        context.report(node.children[0], "never-matches", message, help, level="warning")


def _check_contains(context: Context, nodes: Sequence[Node], subject: Value, item: Value) -> None:
    if not (subject.known and item.known and item.present):
        return
    if subject.kinds == {"string"} and "string" not in item.kinds:
        help = "the list comes first: contains(list, item)" * ("array" in item.kinds)
        context.report(nodes[1], "never-equal", f"a string never contains {item}", help)
    elif subject.kinds == {"array"} and (items := subject.items()).known and items.present:
        if not items.kinds & item.kinds:
            help = "pick a field of each item, such as [*].name" if "object" in items.kinds else ""
            help = "use intersection() or difference() for two lists" if "array" in item.kinds else help
            context.report(nodes[1], "never-equal", f"{text(nodes[0])} is {subject}, and never contains {item}", help)
        elif nodes[0].type == "multi_select_list":
            for option in nodes[0].children:
                if (each := context.values[option]).kinds == {"string"} and item.kinds == {"string"}:
                    logic.check_equality(context, nodes[1], item, option, each, "so it never matches")


def _check_overlap(context: Context, node: Node, first: Value, second: Value) -> None:
    if first.known and second.known and first.present and second.present and not first.kinds & second.kinds:
        message = f"{list_of(first)} and {list_of(second)} never have an item in common"
        help = "pick a field of each item, such as [*].name" * ("object" in first.kinds | second.kinds)
        context.report(node, "never-equal", message, help)


def _result(context: Context, node: Node, function: Function, arguments: Sequence[Value]) -> Value:
    first = arguments[0] if arguments else ANY
    match function.name:
        case "root":
            return context.root
        case "if":
            logic.condition(context, node.children[0])
            return union(arguments[1:]).with_gap("")
        case "not_null":
            return union([*(each.not_null() for each in arguments[:-1]), arguments[-1]])
        case "concat":
            return list_of(union(each.items() for each in arguments))
        case "items":
            return list_of(one("object", name="an entry of items()", fields={"key": STRING, "value": first.members()}))
        case "lookup":
            key = node.children[1]
            if key.type == "literal" and type(key.value) is str:
                return steps.field(context, key, first, key.value)
            return union([first.members(), first.items()]).or_null().with_gap("")
        case "map":
            return list_of(context.values[node.children[0].children[0]].with_gap(""))
        case "sort_by" | "sort" | "unique" | "difference" | "intersection":
            return list_of(first.items())
        case "max_by" | "min_by":
            return first.items().or_null()
        case "keys" | "split":
            return list_of(STRING)
        case "values":
            return list_of(first.members())
        case "reverse":
            return first.not_null().changed(values=(), origin="computed")
        case "image":
            return _IMAGE
        case "quantity":
            return NUMBER.or_null().with_gap(first.gap)
    if function.returns == "any":
        return ANY
    kinds = sorted(types_of(function.returns))
    return Value(
        tuple(
            NULL if kind == "null" else Type(kind, rest=ANY if kind in ("array", "object") else None) for kind in kinds
        )
    )
