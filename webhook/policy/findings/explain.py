"""The value of each part of a failed assertion, for `--explain`."""

from collections.abc import Iterator

from webhook.base.data import Unknown
from webhook.engine.finding import REDACTED, Finding, describe_error, show
from webhook.engine.request import Request
from webhook.expr.tree import CHAINS, PROJECTIONS, Node, unparse
from webhook.policy.evaluator import Bindings
from webhook.policy.findings.environment import may_show_env
from webhook.policy.rule import ParsedRule


def explain(rule: ParsedRule, request: Request, finding: Finding) -> list[tuple[str, str]]:
    """The text and the value of each part of the assertion, for the loop items of a finding."""
    if finding.bindings is None:
        return []
    parts = {unparse(node): node for node in _parts(rule.assertion.tree)}
    return [(text, _shown(rule, request, node, finding.bindings)) for text, node in parts.items()]


def _shown(rule: ParsedRule, request: Request, node: Node, bindings: Bindings) -> str:
    try:
        value = rule.evaluator.value(request, node, bindings)
    except Exception as error:
        return f"error: {describe_error(error)}"
    if type(value) not in (bool, type(None)) and may_show_env(rule, node):
        return REDACTED
    return "unknown" if type(value) is Unknown else show(value)


def _parts(node: Node) -> Iterator[Node]:
    """The parts of an expression that have a value of their own, innermost first."""
    if node.type in ("literal", "expref", "identity") or (node.type == "function_expression" and not node.children):
        return
    if node.type not in (*CHAINS, *PROJECTIONS, "flatten", "multi_select_dict"):
        for child in node.children:
            yield from _parts(child)
    elif node.children[0].type == "function_expression":
        yield from _parts(node.children[0])
    yield node
