"""`{{ variables }}` in a policy's values, found once at load. Text that comes from data is never scanned for more."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Final, TypeAlias

from msgspec import Struct

from webhook.base.data import JSON, Path, children, format_path
from webhook.documents.place import Place
from webhook.expr.errors import EvaluationError
from webhook.expr.functions.standard import weigh
from webhook.expr.reads import Origins
from webhook.expr.values import NUMBERS
from webhook.kyverno.errors import FAULTS, MissingKey, Unavailable
from webhook.kyverno.validate.pattern_syntax import operator_of, parse_key
from webhook.kyverno.variables.dialect import FIRST_MARKER, MARKER, MAX_MARKERS
from webhook.kyverno.variables.provenance import made_from, of_text
from webhook.kyverno.variables.queries import BoundQuery
from webhook.kyverno.variables.scalars import to_text
from webhook.kyverno.variables.scope import Elements, NameScope, RuleState

_BODY: Final = r"\{\{(?:\{[^{}]*+\}|[^{}])*?\}\}"
VARIABLE: Final = re.compile(r"(?<!\\)" + _BODY)
_ESCAPED: Final = re.compile(rf"\\({_BODY})")
_BUILT_IN: Final = re.compile(r"request\b|serviceAccountName|element|@|images|image\.|[a-z_0-9]\([^{}]").search

Evaluate: TypeAlias = Callable[[RuleState], JSON]
#: Gives what is to stand for the value of a variable.
Adjust: TypeAlias = Callable[[BoundQuery, JSON], JSON]


class VariableText:
    """A string with variables. `within` is its path in the pattern or condition, which `{{@}}` refers to."""

    def __init__(self, text: str, scope: NameScope, place: Place, within: Path = ()) -> None:
        if MARKER.search(text):
            raise place.error("the text holds half of a surrogate pair")
        self.variables: dict[str, BoundQuery] = {}

        def mark(variable: re.Match[str]) -> str:
            if len(self.variables) >= MAX_MARKERS:
                raise place.error(f"one text may hold at most {MAX_MARKERS:,} variables")
            expression = variable[0].replace("{{", "").replace("}}", "").strip().removeprefix("-").strip()
            _check_names(expression, scope, place)
            if expression == "@":
                expression = format_path(("request", "object", *within[2:]))
            marker = chr(FIRST_MARKER + len(self.variables))
            self.variables[marker] = BoundQuery(expression, self.variables, scope, place, braced=True)
            return marker

        count = 1
        while count and "{{" in text:
            text, count = VARIABLE.subn(mark, text)
        #: The text with a marker in place of each outermost variable.
        self.text = _ESCAPED.sub(r"\1", text) if "\\{{" in text else text
        self.pieces = MARKER.split(self.text)
        #: The variable that is all of the text, whose value keeps its type.
        self.only = self.variables.get(self.text)

    def value_of(self, marker: str, state: RuleState) -> JSON:
        query = self.variables[marker]
        try:
            return query.evaluate(state)
        except FAULTS as error:
            sort = Unavailable if isinstance(error, Unavailable) else EvaluationError
            cause = f"JMESPath query failed: {error}" if isinstance(error, MissingKey) else str(error)
            raise sort(f"failed to resolve {MARKER.sub('{{...}}', query.text)}: {cause}") from None

    def evaluate(self, state: RuleState) -> JSON:
        if self.only:
            return self.value_of(self.text, state)
        pieces = self.pieces.copy()
        for position in range(1, len(pieces), 2):
            value = self.value_of(pieces[position], state)
            weigh(state.request, value)
            pieces[position] = to_text(value)
        return "".join(pieces)

    def adjusted(self, state: RuleState, adjust: Adjust) -> JSON:
        def value(marker: str) -> JSON:
            return adjust(self.variables[marker], self.value_of(marker, state))

        return value(self.text) if self.only else MARKER.sub(lambda found: to_text(value(found[0])), self.text)


def _check_names(expression: str, scope: NameScope, place: Place) -> None:
    """Refuse a variable that can name nothing, as Kyverno does when it admits a policy."""
    if scope.declared is None or MARKER.search(expression) or any(name in expression for name in scope.declared):
        return
    if not scope.depth and expression.startswith("element"):
        raise place.error(f"the variable {{{{ {expression} }}}} is used outside a foreach")
    if not _BUILT_IN(expression):
        help = "start it with request., images. or the name of a context entry, or write \\{{ for plain text"
        raise place.error(f"the variable {{{{ {expression} }}}} names nothing that is defined", help)


def bare_query(text: str, scope: NameScope, place: Place, detached: bool = False) -> BoundQuery:
    """An expression that stands without braces and may hold variables, such as a `jmesPath`."""
    template = VariableText(text, scope, place)
    return BoundQuery(template.text.strip(), template.variables, scope, place, detached=detached)


class Slot(Struct, eq=False):
    """The place of a string with variables in a `ValueTemplate`'s skeleton."""

    index: int
    #: The string, with a marker for each variable.
    text: str


def fill(skeleton: JSON, values: list[JSON]) -> JSON:
    kind = type(skeleton)
    if kind is Slot:
        return values[skeleton.index]
    if kind is list:
        return [fill(item, values) for item in skeleton]
    if kind is dict:
        return {fill(key, values): fill(child, values) for key, child in skeleton.items()}
    return skeleton


class ValueTemplate:
    """Any value of the policy, with variables in its strings and keys."""

    def __init__(self, value: JSON, scope: NameScope, place: Place) -> None:
        self._scope, self._place = scope, place
        self._parts: list[Evaluate] = []
        self._texts: list[VariableText] = []
        self.reads: set[Path] = set()
        #: The variable that is all of the value.
        self.only: BoundQuery | None = None
        #: The value with a `Slot` in place of each string that has variables.
        self.skeleton = self._skeleton_of(resolve_references(value, place), ())
        self.constant = not self._parts
        self.evaluate: Evaluate = self._parts[0] if type(self.skeleton) is Slot else self._evaluate

    def _slot(self, evaluate: Evaluate, text: VariableText) -> Slot:
        self._parts.append(evaluate)
        self._texts.append(text)
        return Slot(len(self._parts) - 1, text.text)

    def _skeleton_of(self, value: JSON, within: Path, is_key: bool = False) -> JSON:
        if type(value) is list:
            return [self._skeleton_of(item, (*within, index)) for index, item in enumerate(value)]
        if type(value) is dict:
            return {self._skeleton_of(k, within, True): self._skeleton_of(v, (*within, k)) for k, v in value.items()}
        if type(value) is not str or "{{" not in value:
            return value
        text = VariableText(value, self._scope, self._place.at(*within), within)
        if not text.variables:
            return text.text
        self.reads.update(*(query.reads for query in text.variables.values()))
        if not is_key:
            self.only = None if within else text.only
            return self._slot(text.evaluate, text)

        def key(state: RuleState) -> str:
            if type(name := text.evaluate(state)) is not str:
                raise EvaluationError("a variable in a key must give a string")
            return name

        return self._slot(key, text)

    def values(self, state: RuleState) -> list[JSON]:
        return [part(state) for part in self._parts]

    @property
    def variables(self) -> list[BoundQuery]:
        """Those that stand in no other variable."""
        return [text.variables[marker] for text in self._texts for marker in text.pieces[1::2]]

    @property
    def is_only_variables(self) -> bool:
        """Whether it is one variable or a list of them, with no text of the policy's."""
        items = self.skeleton if type(self.skeleton) is list else [self.skeleton]
        return not self.constant and all(type(item) is Slot and self._texts[item.index].only for item in items)

    def origins(self, elements: Elements) -> Origins:
        """Whose text the value holds."""
        if self.only:
            return self.only.origins(elements)
        written = fill(self.skeleton, [MARKER.sub("", text.text) for text in self._texts])
        own = of_text(written, {})
        return own if self.constant else made_from([own, *(query.origins(elements) for query in self.variables)])

    def adjusted(self, state: RuleState, adjust: Adjust) -> JSON:
        """The value, with that of each variable passed through `adjust`. `evaluate` must have succeeded."""
        return fill(self.skeleton, [text.adjusted(state, adjust) for text in self._texts])

    def _evaluate(self, state: RuleState) -> JSON:
        return self.skeleton if self.constant else fill(self.skeleton, self.values(state))


_REFERENCE: Final = re.compile(r"(\\?)(\$\(.[^ ]*\))")


def resolve_references(document: JSON, place: Place) -> JSON:
    """Replace each `$(./../name)` with the other leaf of the pattern that it names, which depends on no request."""

    def replace(found: re.Match[str], pointer: str) -> str:
        if found[1]:
            return found[2]
        path = found[2].strip("$()")
        sign = operator_of(path)
        value = dict(_leaves(document, "")).get(posixpath.normpath(posixpath.join(pointer or "/", path[len(sign) :])))
        if type(value) is str or (sign and type(value) in NUMBERS):
            return sign + (value if type(value) is str else f"{value:f}")
        raise place.error(f"the reference {found[2]} leads to no string of the pattern", "write \\$( for plain text")

    def visit(value: JSON, pointer: str) -> JSON:
        if type(value) is dict:
            return {visit(key, pointer): visit(child, f"{pointer}/{_step(key)}") for key, child in value.items()}
        if type(value) is list:
            return [visit(item, f"{pointer}/{index}") for index, item in enumerate(value)]
        if type(value) is str and "$(" in value:
            return _REFERENCE.sub(lambda found: replace(found, pointer), value)
        return value

    return visit(document, "") if "$(" in repr(document) else document


def _step(step: str | int) -> str | int:
    return parse_key(step)[1] if isinstance(step, str) else step


def _leaves(value: JSON, pointer: str) -> Iterator[tuple[str, JSON]]:
    if type(value) not in (dict, list):
        yield pointer, value
    for step, child in children(value):
        yield from _leaves(child, f"{pointer}/{_step(step)}")
