"""Which annotations can matter to a rule that loops over them all and tests how their keys start."""

from collections.abc import Collection, Iterable

from webhook.base.data import Path
from webhook.engine.indirect import ANY_KEY, reads_every_annotation
from webhook.expr.reads import Origins
from webhook.expr.tree import Node, conjuncts, unparse
from webhook.kube.glob import fixed_ends
from webhook.policy.findings.locator import object_path
from webhook.policy.rule import ParsedRule


def annotation_prefixes(rule: ParsedRule, match_reads: Iterable[Path]) -> Collection[str]:
    """Prefixes such that no annotation whose key has none of them matters, unless the rule spells that key out.

    They are known if the innermost loop is all that takes in every annotation, and its item meets a constant first.
    """
    if not rule.loops or not (key := _key_in(rule.loops[-1].name, rule.loops[-1].source.tree)):
        return ANY_KEY
    tests = [conjuncts(guard.expression.tree)[0] for guard in rule.guards if guard.depth == len(rule.loops)]
    if not tests:
        first = rule.assertion.tree
        while first.type == "or_expression":
            first = first.children[0]
        tests = list(first.children) if first.type == "not_expression" else []
    prefixes = _required_prefixes(tests[0], key) if tests else ANY_KEY
    return ANY_KEY if any(map(reads_every_annotation, (*match_reads, *_other_reads(rule)))) else prefixes


def _key_in(item: str, source: Node) -> str:
    """The expression for an item's key, if a loop goes over the annotations themselves."""
    if source.type != "function_expression" or source.value not in ("items", "keys"):
        return ""
    if unparse(source.children[0]).removesuffix(" || `{}`") not in (
        "object.metadata.annotations",
        "pod.metadata.annotations",
    ):
        return ""
    return f"{item}.key" if source.value == "items" else item


def _required_prefixes(test: Node, key: str) -> Collection[str]:
    """What the key must start with for a test to be true."""
    match test:
        case Node("function_expression", (subject, Node("literal", value=str(prefix))), "starts_with"):
            return [prefix] if unparse(subject) == key else ANY_KEY
        case Node("function_expression", (globs, subject), "glob_match") if unparse(subject) == key:
            listed = globs.children if globs.type == "multi_select_list" else (globs,)
            if all(each.type == "literal" and type(each.value) is str for each in listed):
                return [fixed_ends(each.value)[0] for each in listed]
    return ANY_KEY


def _other_reads(rule: ParsedRule) -> Iterable[Path]:
    """What decides whether the rule passes, apart from the items of its innermost loop."""
    *outer, inner = rule.loops
    tests = [*(guard.expression for guard in rule.guards), rule.assertion]
    analysis = rule.names.analysis([*(loop.source for loop in outer), *tests])
    for loop in outer:
        analysis.root.fields[loop.name] = analysis.reach(analysis.visit(loop.source.tree).items())
    analysis.root.fields[inner.name] = Origins()
    for each in tests:
        analysis.use(analysis.visit(each.tree))
    return (object_path(origin) or origin for origin in analysis.reads())
