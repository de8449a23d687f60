"""Finds the parts of a rule that can give an environment variable's value, which no finding may show."""

from typing import Final

from webhook.base.data import EACH_ITEM, EACH_VALUE, Path
from webhook.expr.reads import Analysis, Origins
from webhook.expr.tree import Node
from webhook.policy.findings.fields import sources
from webhook.policy.rule import ParsedRule

_NO_TEXT: Final = frozenset({"boolean", "number", "null"})
_STRUCTURES: Final = frozenset({"any", "array", "object"})


def may_show_env(rule: ParsedRule, node: Node) -> bool:
    """Whether a part can give an environment variable's value, other than under the key `value`, which `show` hides.

    It can if it comes from such a value, or from a list or map that went where the analysis cannot follow, as in
    `to_string(containers)`.
    """
    analysis = rule.analysis
    definitions = {**rule.names.variables, **{loop.name: loop.source for loop in rule.loops}}
    for part in sources(node, definitions):
        if origins := analysis.outputs.get(part):
            if any(map(_is_env_value, origins.paths | origins.items().paths)):
                return True
            given = (analysis.outputs[child] for child in part.children if child in analysis.outputs)
            if _loses_track(analysis, part) and any(map(_may_hold_env, given)):
                return True
    return False


def _is_env_value(origin: Path) -> bool:
    return origin[-1] in ("value", EACH_VALUE) and ("env" in origin or origin[-3:-1] == (EACH_VALUE, EACH_ITEM))


def _loses_track(analysis: Analysis, node: Node) -> bool:
    """Whether a node may pass on what lies inside its operands, without the analysis knowing from where."""
    origins = analysis.outputs[node]
    if origins.paths or origins.parts():
        return False
    if not origins.types:
        return True
    if node.type != "function_expression" or node.value in ("keys", "type") or origins.types <= _NO_TEXT:
        return False
    return any(_STRUCTURES.intersection(each.split("|")) for each in analysis.functions[node.value].params)


def _may_hold_env(origins: Origins) -> bool:
    """Whether a value may hold containers, which a custom resource can keep anywhere but in its metadata."""
    outside = any(origin[0] != "params" and "metadata" not in origin for origin in origins.paths)
    return outside or any(map(_may_hold_env, origins.parts()))
