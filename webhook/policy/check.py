"""The function that checks a request against a rule. Passing costs no strings, paths or result objects."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any, Final

from webhook.data import JSON, Unknown
from webhook.engine.finding import Finding
from webhook.engine.request import Request
from webhook.engine.rule import Check
from webhook.expr.emitter import Emitter, Value
from webhook.expr.errors import EvaluationError
from webhook.expr.partial import truth
from webhook.expr.tree import Node
from webhook.expr.values import type_name
from webhook.policy.failure import Reporter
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

    def guard(depth: int) -> None:
        for each in rule.guards:
            if each.depth == depth:
                with each.expression.blamed():
                    holds = generator.test(each.expression.tree).code
                leave = "continue" if depth else f"return {out.bind(reporter.skipped(each.expression))}"
                out.line(f"if not {holds}: {leave}")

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
        bindings = "".join(f"{value.code}, " for value in bound.values())
        for index, conjunct in enumerate(rule.conjuncts):
            arguments = f"r, found, {index}, ({bindings})"
            leave = "continue" if bound else "return found"
            # An error is this item's alone, so that it is named and the others are still judged.
            with out.block("try", always_runs=True), rule.assertion.blamed():
                holds = generator.test(conjunct).code
                out.line("pass")
            with out.block(f"except {out.bind(_DATA_ERRORS)} as error"):
                out.line(f"found = {out.bind(reporter.add)}({arguments}, error); {leave}")
            out.line(f"if not {holds}: found = {out.bind(reporter.add)}({arguments}); {leave}")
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
                return doubt

        def descend(bindings: tuple[JSON, ...], doubt: Unknown | None) -> Guard | None:
            for guard in rule.guards:
                if guard.depth == len(bindings):
                    holds = truth(evaluate(guard.expression.tree, bindings, doubt))
                    if holds is False:
                        return guard
                    doubt = doubt or (holds if isinstance(holds, Unknown) else None)
            if len(bindings) < len(rule.loops):
                source = evaluate(rule.loops[len(bindings)].source.tree, bindings, doubt)
                for item in [source] if type(source) is Unknown else _as_list(source):
                    request.spend(1)
                    descend((*bindings, item), doubt or (item if type(item) is Unknown else None))
                return None
            undecided = None
            for index, conjunct in enumerate(rule.conjuncts):
                holds = truth(evaluate(conjunct, bindings, doubt or (undecided and undecided[1])))
                if holds is False and doubt is None:
                    reporter.add(request, found, index, bindings)
                    return None
                if holds is not True and undecided is None:
                    undecided = index, holds if isinstance(holds, Unknown) else doubt
            if undecided and undecided[1]:
                finding = reporter.unknown(request, undecided[0], bindings, undecided[1])
                if not found or finding.message != found[-1].message:
                    found.append(finding)
            return None

        stopped = descend((), None)
        return reporter.skipped(stopped.expression) if stopped else found or None

    return check
