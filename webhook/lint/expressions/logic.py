"""Comparisons and conditions whose outcome is the same for every object."""

from contextlib import suppress
from typing import Final

from webhook.base.data import JSON, type_name
from webhook.base.text import closest, shorten
from webhook.expr.tree import OPERATORS, Node, conjuncts, unparse
from webhook.expr.values import equal, truthy
from webhook.kube.quantity import canonical_quantity
from webhook.lint.expressions.reporter import LintReporter, last_name, text
from webhook.lint.types.values import TypeUnion
from webhook.policy.names import OLD_NAMES

_NO_LITERAL: Final = object()


def _literal(value: TypeUnion) -> JSON:
    return value.options[0].values[0] if len(value.options) == 1 and value.comes_from("literal") else _NO_LITERAL


def check_comparison(reporter: LintReporter, node: Node) -> None:
    left, right = node.children
    if node.value != "ne":
        _against_old(reporter, node)
    if node.value in ("eq", "ne"):
        outcome = "never true" if node.value == "eq" else "always true"
        check_equality(reporter, left, reporter.values[left], right, reporter.values[right], f"so this is {outcome}")
        return
    wrong = [side for side in node.children if not reporter.values[side].may_be("number")]
    if wrong:
        value = reporter.values[wrong[0]]
        orders = f'"{OPERATORS[node.value]}" orders only numbers'
        message = f"{orders}, and {text(wrong[0])} is {value}, so this is never true"
        reporter.report(wrong[0], "never-ordered", message, _as_number(reporter, wrong[0], node))


def _against_old(reporter: LintReporter, node: Node) -> None:
    """Report a comparison of `object` with `oldObject` that also refuses every CREATE which sets the field."""
    starts = {str(side.children[0].value): side for side in node.children if side.type == "subexpression"}
    for name, new in (("oldObject", "object"), ("oldPod", "pod")):
        old = starts.get(name)
        if old and new in starts and reporter.values[old.children[0]].gap == "oldObject":
            message = f"{name} is null on CREATE, which the policy also matches"
            help = f"set match.operations to [UPDATE], or add: when: {name}"
            reporter.report(old, "may-be-null", message, help, level="warning", unless_tested=(*OLD_NAMES, "operation"))


def check_contradiction(reporter: LintReporter, node: Node) -> None:
    """Report `x != 'a' || x != 'b'`, and `x == 'a' && x == 'b'`."""
    either = node.type == "or_expression"
    left, right = node.children
    left = left.children[1] if left.type == node.type else left
    if not all(each.type == "comparator" and each.value == ("ne" if either else "eq") for each in (left, right)):
        return
    other, outcome = ("&&", "always true") if either else ("||", "never true")
    (first, a), (second, b) = left.children, right.children
    if a.type == b.type == "literal" and not equal(a.value, b.value) and unparse(first) == unparse(second):
        message = f"{text(first)} cannot be both {text(a)} and {text(b)}, so this is {outcome}"
        reporter.report(b, "always-true" if either else "never-equal", message, f'did you mean "{other}"?')


def check_assertion(reporter: LintReporter, node: Node) -> None:
    """Report an asserted projection: it leaves out the items that lack the field, so one that has it is enough."""
    for part in conjuncts(node):
        last = part.children[-1] if part.type in ("subexpression", "pipe") else part
        filtered = any(each.type == "filter_projection" for each in part.walk())
        picks = last.type == "projection" and last.children[1].type != "identity"
        if picks and not filtered and (items := reporter.values[part].items()).known and items.kinds - {"boolean"}:
            help = "use forEach to require it of every item"
            reporter.report(part, "any-item", "this is true as soon as one item has the field", help, level="warning")


def _as_number(reporter: LintReporter, side: Node, comparison: Node) -> str:
    value = reporter.values[side]
    names = {option.name for each in comparison.children for option in reporter.values[each].present}
    if side.type == "not_expression":
        return '"!" binds tighter than a comparison: write !(a < b)'
    if "array" in value.kinds:
        return "compare length() or max() of it, or use forEach"
    if "string" not in value.kinds:
        return "compare length() of it" if "object" in value.kinds else ""
    if "time" in names:
        return f"write timestamp({text(side)})"
    if "quantity" in names or any(each.value == "quantity" for each in comparison.children):
        return f"write quantity({text(side)})"
    if type(constant := _literal(value)) is str and constant.isdecimal():
        return f"a number goes in backticks: `{constant}`"
    return "use to_number(), quantity(), duration(), timestamp() or semver_compare()"


def check_equality(reporter: LintReporter, a: Node, first: TypeUnion, b: Node, second: TypeUnion, outcome: str) -> None:
    """Report why two values cannot be equal, if they cannot."""
    if first.comes_from("literal") or not first.present:
        a, first, b, second = b, second, a, first
    if _quoted_string(reporter, b, a) or not (first.known and second.known and first.present):
        return
    if not second.present:
        if not first.nullable:
            help = "test for an empty list with !(...)" if "array" in first.kinds else ""
            reporter.report(a, "never-equal", f"{text(a)} is never null, {outcome}", help)
    elif not first.kinds & second.kinds:
        message = f"{text(a)} is {first} and {text(b)} is {second}, {outcome}"
        reporter.report(a, "never-equal", message, _conversion(a, first, b, second))
    elif first.comes_from("schema") and (constant := _literal(second)) is not _NO_LITERAL:
        _against_constant(reporter, a, first, b, constant, outcome)


def _quoted_string(reporter: LintReporter, node: Node, other: Node) -> bool:
    """Report `name == "web"` where no schema can tell that the field is wrong: a string is almost always meant."""
    alone_in_quotes = reporter.is_quoted(node) and not reporter.is_quoted(other) and other.type != "literal"
    if not alone_in_quotes or reporter.values[node].known:
        return False
    if not any(note.subject == node.value for note in reporter.notes):
        help = f"a string is written '{node.value}'; for the field, write @.{text(node)}"
        reporter.report(node, "quoted-string", "double quotes name a field", help, level="warning")
    return True


def _conversion(a: Node, first: TypeUnion, b: Node, second: TypeUnion) -> str:
    constant = _literal(second)
    if a.type == "not_expression":
        return '"!" binds tighter than a comparison: write a != b'
    if "array" in first.kinds | second.kinds:
        return "use contains(), or test each item, with forEach or a filter such as [?name == 'x']"
    if any(option.name == "quantity" for option in first.present) and "number" in second.kinds:
        return f"write quantity({text(a)})"
    if type(constant) is str and (constant.lower() in ("true", "false") or constant.isdecimal()):
        return f"write `{constant.lower()}`, in backticks"
    if "string" in first.kinds and type(constant) in (bool, int, float):
        return f"write '{text(b).strip('`')}', in single quotes"
    if second.comes_from("params") and "string" in first.kinds | second.kinds:
        return "in YAML, quotes decide whether a param is a string"
    return ""


def _against_constant(
    reporter: LintReporter, node: Node, value: TypeUnion, other: Node, constant: JSON, outcome: str
) -> None:
    options = [option for option in value.present if option.json == type_name(constant)]
    spot = other if other.type == "literal" else node
    key = last_name(node).value if last_name(node).type == "field" else ""
    if not constant and all(option.dropped for option in options):
        message = f"the API server leaves {key or 'this field'} out when it is {text(other)}, {outcome}"
        help = "write != `true`, or == `true` for the opposite" if constant is False else "compare with `null`"
        reporter.report(node, "never-equal", message, help, unless_tested=[key] if key else [])
    elif type(constant) is not str:
        return
    elif all(option.values for option in options):
        allowed = list(dict.fromkeys(str(each) for option in options for each in option.values if each != ""))
        if constant and not any(equal(constant, each) for each in allowed):
            meant = closest(constant[:80], allowed, 0.8)
            help = f"did you mean '{meant}'?" if meant else f"it is one of: {shorten(', '.join(allowed), 200)}"
            # A newer cluster may know more values, and a rule may be written for more kinds than it matches today.
            sure = meant and meant.lower() == constant.lower()
            message = f"{text(node)} cannot be '{shorten(constant, 80)}', {outcome}"
            reporter.report(spot, "never-equal", message, help, level="error" if sure else "warning")
    elif all(option.name == "quantity" for option in options):
        with suppress(ValueError):
            if (stored := canonical_quantity(constant)) != constant:
                message = f"the API server writes '{shorten(constant, 80)}' as '{stored}', {outcome}"
                reporter.report(spot, "never-equal", message, "compare quantity() of both sides")
    elif key == "image" and "*" in constant:
        reporter.report(spot, "never-equal", f'"*" is no wildcard here, {outcome}', "use glob_match(pattern, image)")


def check_fallback(reporter: LintReporter, node: Node) -> None:
    """Report `||` used to give a boolean its default, since it passes over false as it does over null."""
    left, right = node.children
    while left.type == "or_expression":
        left = left.children[1]
    first, second = reporter.values[left], reporter.values[right]
    if first.kinds != {"boolean"} or not first.comes_from("schema"):
        return
    own, inherited = last_name(left), last_name(right)
    # Where false is left out it is the same as unset, and `||` is plain logic.
    overridable = not any(option.dropped for option in first.present) and second.kinds == {"boolean"}
    same_field = own.type == inherited.type == "field" and own.value == inherited.value
    across_versions = any(each.value in OLD_NAMES for each in node.walk() if each.type == "field")
    if _literal(second) is True or (overridable and same_field and not across_versions):
        message = f'"||" passes over false as well as null, so a false here falls through to {text(right)}'
        # Negated, it may well mean that neither is to be true.
        negations = sum(
            each.type == "not_expression" and node in each.walk() for each in reporter.expression.tree.walk()
        )
        help = f"write not_null({text(left)}, {text(right)})"
        reporter.report(left, "boolean-fallback", message, help, level="warning" if negations % 2 else "error")


def check_condition(reporter: LintReporter, node: Node) -> None:
    """Report a part that is used as a condition and is always true."""
    if node.type in ("and_expression", "or_expression"):
        for child in node.children:
            check_condition(reporter, child)
        return
    value = reporter.values[node]
    if not value.known:
        return
    constant = _literal(value)
    if value.kinds == {"array"} and value.items().kinds == {"boolean"}:
        message = "a list of booleans is true unless it is empty, even if every one is false"
        reporter.report(node, "always-true", message, "use forEach, or filter for the offenders: !(list[?...])")
    elif value.kinds == {"number"} and not value.nullable and value.comes_from("computed"):
        reporter.report(node, "always-true", "every number is true, 0 included", f"write {text(node)} > `0`")
    elif node.type == "literal" and type(constant) is not bool and truthy(constant):
        help = "compare it with something, or use contains(['a', 'b'], value)"
        reporter.report(node, "always-true", f"{text(node)} is always true", help)
    elif node.type == "multi_select_list" and not value.nullable:
        reporter.report(node, "always-true", "a list with items is always true", 'join conditions with "&&"')
