"""`admit query`: evaluates an expression with the names and functions of a rule."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

from msgspec import UNSET, Struct, structs

from webhook.base.data import JSON, OTHER_KEYS, Path, Unknown, find_unknown, format_path
from webhook.base.errors import InputError, Problem
from webhook.base.text import suggest
from webhook.documents import Document
from webhook.documents.place import Place
from webhook.engine.display import describe_error
from webhook.engine.lookups import UnknownError
from webhook.engine.plan import pod_path_of
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.rule import Rule, Scope
from webhook.engine.target import ALL_OPERATIONS, PREFERRED, KindPattern, Target
from webhook.engine.versions import with_versions
from webhook.expr.budget import FULL_BUDGET, OverBudget
from webhook.expr.errors import EvaluationError
from webhook.expr.functions.standard import weigh
from webhook.expr.partial import with_risk
from webhook.kube.prediction import prediction_for
from webhook.lint.expressions.checker import TypeChecker
from webhook.lint.expressions.reporter import TooManyNotes
from webhook.lint.types.catalog import Catalog
from webhook.lint.types.names import names_of
from webhook.loading.load import load
from webhook.manifests.simulate.versions import DryRequest
from webhook.policy.compile import CompiledPolicy
from webhook.policy.evaluator import Bindings, Evaluator
from webhook.policy.expression import Expression, parse_loop
from webhook.policy.findings.locator import object_path
from webhook.policy.names import Names
from webhook.policy.overrides import Overrides


class _Argument(Document):
    """Text from the command line, which gets carets as a file does."""

    def problem(
        self, path: Path, message: str, help: str = "", *, key: bool = False, offset: int | None = None, width: int = 1
    ) -> Problem:
        before = self.value[: offset or 0].split("\n")
        source = self.value.split("\n")[len(before) - 1]
        return Problem(message, help, self.file, len(before), len(before[-1]) + 1, width, source)


class Answer(Struct, omit_defaults=True):
    """One value of the expression. Its JSON form is a promise to users."""

    #: What each forEach name stands for: an item's name, or the item if it has none.
    bindings: dict[str, JSON] = {}
    value: JSON = UNSET
    #: Which part of the value the input does not show. If that is all of it, there is no `value`.
    unknown: str = ""
    error: str = ""


class ExpressionQuery:
    """An expression, inside any forEach loops. Raises `InputError` for a mistake in them.

    It has the params, variables and data of the policy at `policy_path`, and stands inside the loops of `rule_name`.
    """

    def __init__(self, text: str, loops: Sequence[str], policy_path: str | None, rule_name: str | None) -> None:
        self._names = Names({}, has_pods=True)
        self._rules: list[Rule] = []
        self._overrides = Overrides(())
        self._loops: list[tuple[str, Expression]] = []
        if policy_path:
            policy, chosen = _choose(policy_path, rule_name)
            self._names, self._overrides = policy.names, policy.overrides
            self._rules = [rule for rule, _ in policy.rules if chosen in (None, rule)]
            if chosen:
                self._loops = [(loop.name, loop.source) for loop in dict(policy.rules)[chosen].loops]
        self._pod_paths = self._rules[0].pod_paths if self._rules else ()
        self._loops += [parse_loop(each, Place(_Argument(each, "<for-each>")), "") for each in loops]
        self._expression = Expression.parse(text, Place(_Argument(text, "<expression>")), "")
        #: What is evaluated at each depth: the list of each loop, then the expression.
        self._steps = [*(source for _, source in self._loops), self._expression]
        self._loop_names = [name for name, _ in self._loops]
        self._evaluators = cache(lambda names: Evaluator(names, self._loop_names))
        analysis = self._names.analysis(self._steps)
        for depth, (name, source) in enumerate(self._loops):
            self._names.bind_loop(analysis, name, source, self._loop_names[:depth])
            self._names.require_compiles(source, self._loop_names)
        analysis.use(self._names.follow(analysis, self._expression))
        self._names.require_compiles(self._expression, self._loop_names)
        reads = analysis.reads()
        self._reads = {*reads, *filter(None, map(object_path, reads))}

    def lint(self, targets: Iterable[Target]) -> list[Problem]:
        """What lint would say of the expression in a rule for these targets, as warnings."""
        targets = dict.fromkeys(targets)
        kinds = (KindPattern(each.group, each.kind or "*", each.subresource, self._version(each)) for each in targets)
        scope = Scope(tuple(kinds), ALL_OPERATIONS)
        names = names_of(scope, self._names, [kind for kind, _ in self._pod_paths], Catalog(()))
        notes: list[Problem] = []
        with suppress(TooManyNotes):
            checker = TypeChecker(names, self._names.variables, notes)
            checker.rule(self._loops, [self._expression])
            checker.settle_doubts(self._steps)
        own = {step.place.document.file for step in self._steps if isinstance(step.place.document, _Argument)}
        return [structs.replace(note, level="warning") for note in notes if note.file in own]

    def answers(self, request: DryRequest) -> Iterator[tuple[Answer, Problem | None]]:
        """An answer for each item of the loops. One that is an error comes with a problem, to print."""
        try:
            request = request.in_version(self._version(request.target))
        except UnknownError as error:
            yield Answer(unknown=f"{error}; {error.hint}"), None
            return
        target = request.target
        pod_path = pod_path_of(target, self._pod_paths)
        request.find_pod(pod_path, prediction_for(target.group, target.kind, pod_path, [()]))
        request.steps = FULL_BUDGET
        try:
            choice = self._overrides.choose(request)
            names = [*(each.names for each in self._overrides.members), self._names]
            evaluators = dict.fromkeys(self._evaluators(names[position]) for position in choice.positions)
            first, *others = (self._descend(evaluator, request, ()) for evaluator in evaluators)
            answers = list(first) if others else first
            if any(list(other) != answers for other in others):
                hint = f"; {choice.doubt.hint}" if isinstance(choice.doubt, UnknownError) else ""
                yield Answer(unknown=f"it depends on which override applies, and {choice.doubt}{hint}"), None
            else:
                yield from answers
        except OverBudget:
            message = "evaluation ran out of budget"
            yield Answer(error=message), Problem(message)

    def _version(self, target: Target) -> str:
        """The API version in which a rule with this expression would get the object."""
        named = tuple(kind for rule in self._rules for kind in rule.scope.kinds if kind.matches(target))
        kinds = named or (KindPattern(target.group, target.kind, target.subresource, PREFERRED),)
        return with_versions(Scope(kinds, ALL_OPERATIONS), self._reads).version_for(target)

    def _descend(
        self, evaluator: Evaluator, request: Request, bindings: Bindings
    ) -> Iterator[tuple[Answer, Problem | None]]:
        """The answers for all the items of the loops that `bindings` have not yet entered."""
        step, is_loop = self._steps[len(bindings)], len(bindings) < len(self._loops)
        answer = Answer(dict(zip(self._loop_names, map(_label, bindings), strict=False)))
        request.spend(100)
        try:
            evaluate = evaluator.items if is_loop else evaluator.value
            value, risk = with_risk(evaluate, request, step.tree, bindings)
            if not is_loop:
                weigh(request, value)
        except UnknownError as error:
            answer.unknown = "; ".join(filter(None, (str(error), error.hint)))
        except Exception as error:
            answer.error = describe_error(error)
            yield answer, _locate(step, error)
            return
        else:
            if is_loop and not isinstance(value, Unknown):
                for item in value:
                    yield from self._descend(evaluator, request, (*bindings, item))
                return
            if unknown := find_unknown(value) or risk:
                answer.unknown = f"{format_path(unknown.path) or 'a value'} is not known; {unknown.hint}".rstrip("; ")
            if type(value) is not Unknown:
                answer.value = _printable(value) if unknown else value
        yield answer, None


def _choose(path: str, rule_name: str | None) -> tuple[CompiledPolicy, Rule | None]:
    """The policy that `-p` and `--rule` mean, and the rule if one is named."""
    policies = load([path]).native
    help = "choose one with --rule POLICY/RULE"
    if not policies:
        raise InputError(Problem(f"{path} has no policy in Admit's own format"))
    if rule_name is None:
        if len(policies) > 1:
            raise InputError(Problem(f"{path} has several policies", help))
        return policies[0], None
    policy_of = {rule: policy for policy in policies for rule, _ in policy.rules}
    by_name = PolicySet(policy_of).by_name
    if rule_name not in by_name:
        raise InputError(Problem(f'no rule is named "{rule_name}"', suggest(rule_name, by_name)))
    rule, *others = by_name[rule_name]
    if others:
        raise InputError(Problem(f'several rules are named "{rule_name}"', help))
    return policy_of[rule], rule


def _locate(expression: Expression, error: Exception) -> Problem:
    """An error at run time has no place of its own. It gets that of a call, if only one call can have raised it."""
    message, function = describe_error(error), error.function if isinstance(error, EvaluationError) else ""
    calls = [node for node in expression.tree.walk() if node.type == "function_expression"]
    named = [node for node in calls if node.value == function] or calls
    return expression.problem(named[0], message) if len(named) == 1 else Problem(message)


def _label(item: JSON) -> JSON:
    """How a heading shows an item of a loop: by its name or key, if it has one."""
    if type(item) is dict:
        item = next((item[key] for key in ("name", "key") if type(item.get(key)) is str), item)
    return _printable(item)


def _printable(value: JSON) -> JSON:
    if type(value) is dict:
        return {"..." if key is OTHER_KEYS else key: _printable(item) for key, item in value.items()}
    if type(value) is list:
        return [_printable(item) for item in value]
    return "<unknown>" if type(value) is Unknown else value
