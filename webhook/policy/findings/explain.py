"""The value of each part of a failed assertion, for `--explain`."""

from collections.abc import Iterator

from webhook.base.data import JSON, Unknown
from webhook.engine.finding import REDACTED, Finding, describe_error, show
from webhook.engine.request import Request
from webhook.expr.tree import CHAINS, PROJECTIONS, Node, unparse
from webhook.policy.findings.environment import may_show_env
from webhook.policy.findings.probe import Probe
from webhook.policy.rule import ParsedRule


class Explainer:
    def __init__(self, rule: ParsedRule) -> None:
        self._rule = rule
        self._probe = Probe(rule.names, rule.bindings)

    def __call__(self, request: Request, finding: Finding) -> list[tuple[str, str]]:
        if finding.bindings is None:
            return []
        parts = {unparse(node): node for node in _parts(self._rule.assertion.tree)}
        return [(text, self._shown(request, node, finding.bindings)) for text, node in parts.items()]

    def _shown(self, request: Request, node: Node, bindings: tuple[JSON, ...]) -> str:
        try:
            value = self._probe.value(request, node, bindings)
        except Exception as error:
            return f"error: {describe_error(error)}"
        if type(value) not in (bool, type(None)) and may_show_env(self._rule, node):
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
