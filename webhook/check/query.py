"""Evaluates one expression as a rule would, with a rule's names and functions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Final

from msgspec import UNSET, Struct, structs

from webhook.base.data import JSON, OTHER_KEYS, Path, Unknown, find_unknown, format_path, type_name
from webhook.base.errors import Problem
from webhook.documents import Document
from webhook.documents.place import Place
from webhook.engine.finding import describe_error
from webhook.engine.lookups import UnknownError
from webhook.engine.policy_set import pod_path_of
from webhook.engine.request import Request, Target
from webhook.engine.rule import PREFERRED, KindPattern, Rule, Scope
from webhook.engine.versions import with_versions
from webhook.expr.budget import FULL_BUDGET, OverBudget
from webhook.expr.emitter import Emitter, Value
from webhook.expr.functions.standard import weigh
from webhook.expr.partial import with_risk
from webhook.kube.prediction import prediction_for
from webhook.lint.checker import Checker
from webhook.lint.context import TooManyNotes
from webhook.lint.notes import Note
from webhook.lint.scope import Catalog, names_of
from webhook.manifests.simulate.versions import DryRequest
from webhook.policy.compile import CompiledPolicy
from webhook.policy.expression import Expression, parse_loop
from webhook.policy.findings.locator import object_path
from webhook.policy.match import ALL_OPERATIONS
from webhook.policy.names import Names

_HIDDEN: Final = "<unknown>"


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
    #: What the input hides of the value, or of all of it if there is no `value`.
    unknown: str = ""
    error: str = ""


class Query:
    """Raises `InputError` for a mistake in the expression. `inherited` are the loops of `rule`, outside `loops`."""

    def __init__(
        self,
        text: str,
        loops: Sequence[str],
        policy: CompiledPolicy | None = None,
        inherited: Sequence[tuple[str, Expression]] = (),
        rule: Rule | None = None,
    ) -> None:
        self._names = policy.names if policy else Names({}, has_pods=True)
        self._pod_paths = policy.rules[0][0].pod_paths if policy else ()
        rules = [rule] if rule else [each for each, _ in policy.rules] if policy else []
        self._kinds = [kind for each in rules for kind in each.scope.kinds]
        self._loops = [*inherited, *(parse_loop(each, Place(_Argument(each, "<for-each>")), "") for each in loops)]
        self._expression = Expression.parse(text, Place(_Argument(text, "<expression>")), "")
        self._steps = [*(source for _, source in self._loops), self._expression]
        self._bound = [name for name, _ in self._loops]
        analysis = self._names.analysis(self._steps)
        for depth, step in enumerate(self._steps):
            shape = self._names.follow(analysis, step)
            with step.blamed():
                self._names.generator(Emitter(), dict.fromkeys(self._bound, Value("b"))).value(step.tree)
            if depth < len(self._bound):
                self._names.require_free(self._bound[depth], step.place, self._bound[:depth])
                analysis.root.fields[self._bound[depth]] = shape.items()
        analysis.use(shape)
        origins = analysis.reads()
        self._reads = {*origins, *filter(None, map(object_path, origins))}
        self._compiled = cache(
            lambda depth, partial: self._names.function([self._steps[depth].tree], self._bound[:depth], partial)
        )

    def notes(self, requests: Iterable[Request]) -> list[Note]:
        """What lint would say of the expression in a rule for the kinds of these requests."""
        targets = dict.fromkeys(request.target for request in requests)
        kinds = (KindPattern(each.group, each.kind or "*", each.subresource, self._version(each)) for each in targets)
        scope = Scope(tuple(kinds), ALL_OPERATIONS)
        names = names_of(scope, self._names, [kind for kind, _ in self._pod_paths], Catalog(()))
        notes: list[Note] = []
        with suppress(TooManyNotes):
            checker = Checker(names, self._names.variables, notes)
            checker.rule(self._loops, [self._expression])
            checker.settle_doubts(self._steps)
        own = {step.place.document.file for step in self._steps if isinstance(step.place.document, _Argument)}
        return [structs.replace(note, level="warning") for note in notes if note.file in own]

    def answers(self, request: DryRequest) -> Iterator[tuple[Answer, Problem | None]]:
        """With each error comes its place in the expression."""
        try:
            request = request.in_version(self._version(request.target))
        except UnknownError as undecided:
            yield Answer(unknown=f"{undecided}; {undecided.hint}"), None
            return
        target = request.target
        pod_path = pod_path_of(target, self._pod_paths)
        request.find_pod(pod_path, prediction_for(target.group, target.kind, pod_path, [()]))
        request.steps = FULL_BUDGET
        try:
            yield from self._descend(request, ())
        except OverBudget:
            message = "evaluation ran out of budget"
            yield Answer(error=message), Problem(message)

    def _version(self, target: Target) -> str:
        """The API version in which a rule with this expression would get the object."""
        unversioned = KindPattern(target.group, target.kind, target.subresource, PREFERRED)
        kinds = tuple(kind for kind in self._kinds if kind.matches(target)) or (unversioned,)
        return with_versions(Scope(kinds, ALL_OPERATIONS), self._reads).version_for(target)

    def _descend(self, request: Request, items: tuple[JSON, ...]) -> Iterator[tuple[Answer, Problem | None]]:
        depth = len(items)
        answer = Answer(dict(zip(self._bound, map(_label, items), strict=False)))
        request.spend(100)
        try:
            (value,), risk = with_risk(self._compiled(depth, request.partial), request, *items)
            if depth < len(self._loops) and type(value) not in (list, type(None), Unknown):
                raise ValueError(f"forEach needs a list, and got {type_name(value)}")
            if depth == len(self._loops):
                weigh(request, value)
        except UnknownError as undecided:
            answer.unknown = "; ".join(filter(None, (str(undecided), undecided.hint)))
        except Exception as error:
            answer.error = describe_error(error)
            yield answer, self._locate(self._steps[depth], answer.error)
            return
        else:
            if depth < len(self._loops) and type(value) is not Unknown:
                for item in value or ():
                    yield from self._descend(request, (*items, item))
                return
            if hole := find_unknown(value) or risk:
                answer.unknown = f"{format_path(hole.path) or 'a value'} is not known; {hole.hint}".rstrip("; ")
            if type(value) is not Unknown:
                answer.value = _printable(value) if hole else value
        yield answer, None

    def _locate(self, expression: Expression, message: str) -> Problem:
        """An error at run time has no place of its own, but most name their function."""
        calls = [node for node in expression.tree.walk() if node.type == "function_expression"]
        named = [node for node in calls if message.startswith(f"{node.value}()")] or calls
        return expression.problem(named[0], message) if len(named) == 1 else Problem(message)


def _label(item: JSON) -> JSON:
    if type(item) is dict:
        item = next((item[key] for key in ("name", "key") if type(item.get(key)) is str), item)
    return _printable(item)


def _printable(value: JSON) -> JSON:
    if type(value) is dict:
        return {"..." if key is OTHER_KEYS else key: _printable(item) for key, item in value.items()}
    if type(value) is list:
        return [_printable(item) for item in value]
    return _HIDDEN if type(value) is Unknown else value
