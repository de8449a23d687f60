"""Generates the function that checks a request against a rule. Passing costs no strings, paths or result objects."""

from contextlib import ExitStack

from webhook.engine.rule import Check
from webhook.expr.emitter import Emitter, Value
from webhook.expr.errors import DATA_ERRORS
from webhook.expr.tree import Node
from webhook.policy.evaluator import as_list
from webhook.policy.expression import Expression
from webhook.policy.findings.build import Reporter
from webhook.policy.rule import ParsedRule


def compile_check(rule: ParsedRule, reporter: Reporter) -> Check:
    out = Emitter("r")
    bound: dict[str, Value] = {}
    generator = rule.names.values.generator(out, bound)
    leave = "continue" if rule.loops else "return found or None"

    def test(expression: Expression, node: Node, index: int) -> str:
        """Generate a test. An error in it is reported for this item alone, and the loop goes on to the others."""
        with out.block("try", always_runs=True), expression.blamed():
            holds = generator.test(node).code
            out.line("pass")
        with out.block(f"except {out.bind(DATA_ERRORS)} as error"):
            out.line(f"{report(index, 'error')}; {leave}")
        return holds

    def report(index: int, error: str = "") -> str:
        bindings = "".join(f"{value.code}, " for value in bound.values())
        return f"found += {out.bind(reporter.failed)}(r, {index}, ({bindings}), {error})"

    def guard(depth: int) -> None:
        for expression in (each.expression for each in rule.guards if each.depth == depth):
            if depth and depth == len(rule.loops):
                holds = test(expression, expression.tree, 0)
            else:
                with expression.blamed():
                    holds = generator.test(expression.tree).code
            out.line(f"if not {holds}: {leave if depth else f'return {out.bind(reporter.skipped(expression))}'}")

    guard(0)
    out.line("found = []")
    with ExitStack() as loops:
        for depth, loop in enumerate(rule.loops, 1):
            with loop.source.blamed():
                source = generator.value(loop.source.tree)
            items = out.assign(source.code).code if source.is_constant else source.code
            if source.types != {"array"}:
                loops.enter_context(out.block(f"if {items} is not None"))
                out.line(f"if type({items}) is not list: {out.bind(as_list)}({items})")
            bound[loop.name] = loops.enter_context(generator.loop(items, source.is_constant))
            guard(depth)
        for index, conjunct in enumerate(rule.conjuncts):
            holds = test(rule.assertion, conjunct.node, index)
            # An exception may cover each offender in a list, and then the rest of the assertion still counts.
            out.line(f"if not {holds}: {report(index)}; {'' if conjunct.offenders else leave}")
    out.line("return found or None")
    with rule.assertion.blamed():
        return out.build()
