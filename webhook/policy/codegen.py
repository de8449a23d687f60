"""The function that checks a request against a rule. Passing costs no strings, paths or result objects."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any, Final, cast

from webhook.base.data import JSON, Unknown, type_name
from webhook.engine.finding import Finding
from webhook.engine.request import Request
from webhook.engine.rule import Check
from webhook.expr.emitter import Emitter, Value
from webhook.expr.errors import EvaluationError
from webhook.expr.partial import note_risk, truth, with_risk
from webhook.expr.tree import Node
from webhook.policy.expression import Expression
from webhook.policy.findings.build import Reporter
from webhook.policy.rule import Guard, ParsedRule

_DATA_ERRORS: Final = (EvaluationError, ValueError, ArithmeticError)


def _as_list(value: JSON) -> Sequence[JSON]:
    if value is None or type(value) is list:
        return value or ()
    help = "; items() turns a map into one" if type(value) is dict else ""
    raise EvaluationError(f"forEach needs a list, and got {type_name(value)}{help}", "invalid-type")


def compile_check(rule: ParsedRule, reporter: Reporter) -> Check:
    out = Emitter("r")
    bound: dict[str, Value] = {}
    generator = rule.names.generator(out, bound)
    leave = "continue" if rule.loops else "return found"

    def test(expression: Expression, node: Node, index: int) -> str:
        """Code for whether it holds. An error is this item's alone, so that it is named and others are judged."""
        with out.block("try", always_runs=True), expression.blamed():
            holds = generator.test(node).code
            out.line("pass")
        with out.block(f"except {out.bind(_DATA_ERRORS)} as error"):
            out.line(f"{report(index, 'error')}; {leave}")
        return holds

    def report(index: int, error: str = "") -> str:
        bindings = "".join(f"{value.code}, " for value in bound.values())
        return f"found = {out.bind(reporter.add)}(r, found, {index}, ({bindings}), {error})"

    def guard(depth: int) -> None:
        for expression in (each.expression for each in rule.guards if each.depth == depth):
            if depth and depth == len(rule.loops):
                holds = test(expression, expression.tree, 0)
            else:
                with expression.blamed():
                    holds = generator.test(expression.tree).code
            out.line(f"if not {holds}: {leave if depth else f'return {out.bind(reporter.skipped(expression))}'}")

    guard(0)
    out.line("found = None")
    with ExitStack() as loops:
        for depth, loop in enumerate(rule.loops, 1):
            with loop.source.blamed():
                source = generator.value(loop.source.tree)
            items = out.assign(source.code).code if source.is_constant else source.code
            if source.types != {"array"}:
                loops.enter_context(out.block(f"if {items} is not None"))
                out.line(f"if type({items}) is not list: {out.bind(_as_list)}({items})")
            bound[loop.name] = loops.enter_context(generator.loop(items, source.is_constant))
            guard(depth)
        for index, conjunct in enumerate(rule.conjuncts):
            holds = test(rule.assertion, conjunct.node, index)
            # An exception may cover each offender in a list, and then the rest of the assertion still counts.
            out.line(f"if not {holds}: {report(index)}; {'' if conjunct.offenders else leave}")
    out.line("return found")
    with rule.assertion.blamed():
        return out.build()


def compile_partial_check(rule: ParsedRule, reporter: Reporter) -> Check:
    """The same loops for a request with holes. A failure counts only if no hole could keep it from being reached."""

    @cache
    def compiled(tree: Node, depth: int) -> Callable[..., Any]:
        return rule.names.function([tree], rule.bindings[:depth], partial=True)

    def check(request: Request) -> Sequence[Finding] | None:
        found: list[Finding] = []

        def evaluate(tree: Node, bindings: tuple[JSON, ...], doubt: Unknown | None) -> JSON:
            try:
                return compiled(tree, len(bindings))(request, *bindings)[0]
            except _DATA_ERRORS:
                if doubt is None:
                    raise
                note_risk(doubt)
                return doubt

        def visit(bindings: tuple[JSON, ...], doubt: Unknown | None) -> Guard | None:
            """What would pass or be skipped is unknown if a hidden value could have made it raise."""
            earlier = len(found)
            stopped, risk = with_risk(descend, bindings, doubt)
            if risk is None or len(found) > earlier:
                return stopped
            found.append(reporter.risk(request, bindings, risk))
            return None

        def descend(bindings: tuple[JSON, ...], doubt: Unknown | None) -> Guard | None:
            innermost = len(bindings) == len(rule.loops)
            for guard in rule.guards:
                if guard.depth == len(bindings):
                    try:
                        holds = truth(evaluate(guard.expression.tree, bindings, doubt))
                    except _DATA_ERRORS as error:
                        if not (innermost and bindings):
                            raise
                        reporter.add(request, found, 0, bindings, error)
                        return guard
                    if holds is False:
                        return guard
                    doubt = doubt or (holds if isinstance(holds, Unknown) else None)
            if innermost:
                judge(bindings, doubt)
                return None
            source = evaluate(rule.loops[len(bindings)].source.tree, bindings, doubt)
            if type(source) is Unknown or (doubt and source is not None and type(source) is not list):
                source = [source if type(source) is Unknown else doubt]
            elif type(source) is dict and isinstance(hole := truth(source), Unknown):
                source = [hole]
            for item in _as_list(source):
                request.spend(1)
                # An item that shows nothing but holes may not be there at all.
                there = truth(item) if type(item) in (dict, list) else item
                visit((*bindings, item), doubt or (there if type(there) is Unknown else None))
            return None

        def judge(bindings: tuple[JSON, ...], doubt: Unknown | None) -> None:
            undecided: tuple[int, Unknown] | None = None
            for index, conjunct in enumerate(rule.conjuncts):
                try:
                    holds = truth(evaluate(conjunct.node, bindings, doubt or (undecided[1] if undecided else None)))
                except _DATA_ERRORS as error:
                    reporter.add(request, found, index, bindings, error)
                    return
                if holds is False and doubt is None:
                    reporter.add(request, found, index, bindings)
                    if not conjunct.offenders:
                        return
                elif holds is not True and undecided is None:
                    undecided = index, holds if isinstance(holds, Unknown) else cast(Unknown, doubt)
            if undecided:
                finding = reporter.unknown(request, undecided[0], bindings, undecided[1])
                if not found or (finding.message, finding.item) != (found[-1].message, found[-1].item):
                    found.append(finding)

        stopped = visit((), None)
        return reporter.skipped(stopped.expression) if stopped else found or None

    return check
