"""`{{ variables }}` in a policy's values, found once at load. Text that comes from data is never scanned for more."""

import re
from collections.abc import Callable
from typing import Final, TypeAlias

from webhook.base.data import JSON, Path, format_path
from webhook.expr.errors import EvaluationError
from webhook.expr.functions.standard import weigh
from webhook.kyverno.errors import FAULTS, Invalid, MissingKey, Unavailable
from webhook.kyverno.rule_state import RuleState
from webhook.kyverno.validate.references import resolve_references
from webhook.kyverno.variables.dialect import FIRST_HOLE, HOLE, MAX_HOLES
from webhook.kyverno.variables.queries import Query
from webhook.kyverno.variables.scalars import to_text
from webhook.kyverno.variables.scope import Scope

_BODY: Final = r"\{\{(?:\{[^{}]*+\}|[^{}])*?\}\}"
VARIABLE: Final = re.compile(r"(?<!\\)" + _BODY)
_ESCAPED: Final = re.compile(rf"\\({_BODY})")
_BUILT_IN: Final = re.compile(r"request\b|serviceAccountName|element|@|images|image\.|[a-z_0-9]\([^{}]").search

Evaluate: TypeAlias = Callable[[RuleState], JSON]


class Text:
    """A string of the policy. `within` is its path in the pattern or condition, which `{{@}}` refers to."""

    def __init__(self, text: str, scope: Scope, at: Path, within: Path = ()) -> None:
        if HOLE.search(text):
            raise Invalid(at, "the text holds half of a surrogate pair")
        self.holes: dict[str, Query] = {}

        def hollow(variable: re.Match[str]) -> str:
            if len(self.holes) >= MAX_HOLES:
                raise Invalid(at, f"one text may hold at most {MAX_HOLES:,} variables")
            expression = variable[0].replace("{{", "").replace("}}", "").strip().removeprefix("-").strip()
            _check_names(expression, scope, at)
            if expression == "@":
                expression = format_path(("request", "object", *within[2:]))
            hole = chr(FIRST_HOLE + len(self.holes))
            self.holes[hole] = Query(expression, self.holes, scope, at, braced=True)
            return hole

        count = 1
        while count and "{{" in text:
            text, count = VARIABLE.subn(hollow, text)
        #: With a hole for each outermost variable.
        self.text = _ESCAPED.sub(r"\1", text) if "\\{{" in text else text
        self.pieces = HOLE.split(self.text)
        #: The variable that is all of the text, whose value keeps its type.
        self.only = self.holes.get(self.text)

    def value_of(self, hole: str, frame: RuleState) -> JSON:
        query = self.holes[hole]
        try:
            return query.evaluate(frame)
        except FAULTS as error:
            sort = Unavailable if isinstance(error, Unavailable) else EvaluationError
            cause = "JMESPath query failed: " * isinstance(error, MissingKey) + str(error)
            raise sort(f"failed to resolve {HOLE.sub('{{...}}', query.text)}: {cause}") from None

    def evaluate(self, frame: RuleState) -> JSON:
        if self.only:
            return self.value_of(self.text, frame)
        pieces = self.pieces.copy()
        for position in range(1, len(pieces), 2):
            value = self.value_of(pieces[position], frame)
            weigh(frame.request, value)
            pieces[position] = to_text(value)
        return "".join(pieces)


def _check_names(expression: str, scope: Scope, at: Path) -> None:
    if scope.declared is None or HOLE.search(expression) or any(name in expression for name in scope.declared):
        return
    if not scope.depth and expression.startswith("element"):
        raise Invalid(at, f"the variable {{{{ {expression} }}}} is used outside a foreach")
    if not _BUILT_IN(expression):
        help = "start it with request., images. or the name of a context entry, or write \\{{ for plain text"
        raise Invalid(at, f"the variable {{{{ {expression} }}}} names nothing that is defined", help)


def bare_query(text: str, scope: Scope, at: Path, detached: bool = False) -> Query:
    """An expression that stands without braces and may hold variables, such as a `jmesPath`."""
    template = Text(text, scope, at)
    return Query(template.text.strip(), template.holes, scope, at, detached=detached)


class Slot:
    """The place of a string with variables in a `Template`'s skeleton."""

    __slots__ = ("index",)

    def __init__(self, index: int) -> None:
        self.index = index


def fill(skeleton: JSON, values: list[JSON]) -> JSON:
    kind = type(skeleton)
    if kind is Slot:
        return values[skeleton.index]
    if kind is list:
        return [fill(item, values) for item in skeleton]
    if kind is dict:
        return {fill(key, values): fill(child, values) for key, child in skeleton.items()}
    return skeleton


class Template:
    """Any value of the policy, with variables in its strings and keys."""

    def __init__(self, value: JSON, scope: Scope, at: Path) -> None:
        self._scope, self._at = scope, at
        self._parts: list[Evaluate] = []
        self.reads: set[Path] = set()
        #: The variable that is all of the value.
        self.only: Query | None = None
        self.skeleton = self._hollow(resolve_references(value, at), ())
        self.constant = not self._parts
        self.evaluate: Evaluate = self._parts[0] if type(self.skeleton) is Slot else self._evaluate

    def _slot(self, evaluate: Evaluate) -> Slot:
        self._parts.append(evaluate)
        return Slot(len(self._parts) - 1)

    def _hollow(self, value: JSON, within: Path, is_key: bool = False) -> JSON:
        if type(value) is list:
            return [self._hollow(item, (*within, index)) for index, item in enumerate(value)]
        if type(value) is dict:
            return {self._hollow(k, within, True): self._hollow(v, (*within, k)) for k, v in value.items()}
        if type(value) is not str or "{{" not in value:
            return value
        text = Text(value, self._scope, (*self._at, *within), within)
        if not text.holes:
            return text.text
        self.reads.update(*(query.reads for query in text.holes.values()))
        if not is_key:
            self.only = None if within else text.only
            return self._slot(text.evaluate)

        def key(frame: RuleState) -> str:
            if type(name := text.evaluate(frame)) is not str:
                raise EvaluationError("a variable in a key must give a string")
            return name

        return self._slot(key)

    def values(self, frame: RuleState) -> list[JSON]:
        return [part(frame) for part in self._parts]

    def _evaluate(self, frame: RuleState) -> JSON:
        return self.skeleton if self.constant else fill(self.skeleton, self.values(frame))
