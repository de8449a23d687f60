"""One expression of a rule, with the nested variables and the context entries that it needs."""

import re
from collections.abc import Mapping
from typing import Final

from msgspec import UNSET

from webhook.base.data import JSON, Path
from webhook.base.memo import memoize
from webhook.expr.errors import EvaluationError, ExpressionError
from webhook.kyverno.errors import Invalid, Unsupported
from webhook.kyverno.rule_state import RuleState
from webhook.kyverno.variables.dialect import HOLE, HOLE_VALUES, QUOTED, Expression, RefusedFunction, compile_expression
from webhook.kyverno.variables.scalars import to_text
from webhook.kyverno.variables.scope import Loader, Scope

# What data may be where it stands outside quotes: one name or one index.
_ONE_TOKEN: Final = re.compile(r'\w{1,320}|-\d{1,20}|"[^"\\]{0,320}"', re.ASCII).fullmatch
_COMPILE_COST: Final = 5000


class Query:
    """`holes` are the variables nested in `text`. `braced` says that it stood in `{{ }}` itself.

    With `detached`, it runs on a document that is given to `evaluate`, not on the rule's variables.
    """

    def __init__(
        self,
        text: str,
        holes: Mapping[str, "Query"],
        scope: Scope,
        at: Path,
        braced: bool = False,
        detached: bool = False,
    ) -> None:
        self.text, self._scope, self._at, self._detached = text, scope, at, detached
        self._holes = {hole: holes[hole] for hole in HOLE.findall(text)}
        self._follows_delete = braced and "request.object" in text
        self._pieces = QUOTED.split(text)
        self._ready: tuple[Expression, list[Loader]] | None = None
        self.field: Path | None = None
        #: It can give nothing but what the policy spells out.
        self.constant = False
        if any(HOLE.search(piece) for piece in self._pieces[::2]):
            # A variable is part of the syntax here, so each value of it is an expression of its own.
            self._bind_later = memoize(self._bind, 64)
            own = self._bare_reads()
        else:
            own = self._compile(braced)
        names = [] if detached else scope.mentioned(text, at if braced else None)
        parts = [*(name.reads for name in names), *(hole.reads for hole in self._holes.values())]
        self.reads: frozenset[Path] = (frozenset() if detached else own).union(*parts)
        scope.needs.reads |= self.reads
        fixed = {name.name for name in names} - {name.name for name in names if not name.constant}
        self.constant = self._ready is not None and not self._holes and all(path and path[0] in fixed for path in own)

    def _compile(self, braced: bool) -> frozenset[Path]:
        try:
            self._ready = self._bind(self.text)
        except RefusedFunction as refused:
            raise Unsupported(self._at, str(refused)) from None
        except ExpressionError as error:
            if not self._scope.testing or (braced and error.kind == "syntax"):
                shown = HOLE.sub("{{...}}", self.text)
                raise Invalid(self._at, f"{error.message}, in: {shown}", error.help) from None
            self._bind_later = self._bind
            return frozenset()
        self.field = self._ready[0].field
        return self._ready[0].reads

    def _bare_reads(self) -> frozenset[Path]:
        """What it reads whichever names fill its bare holes: everything, unless they only choose a field."""
        bare = HOLE.findall("".join(self._pieces[::2]))
        quoted = [piece if n % 2 else HOLE.sub(r'"\1"', piece) for n, piece in enumerate(self._pieces)]
        try:
            reads = compile_expression("".join(quoted)).reads
        except RefusedFunction as refused:
            raise Unsupported(self._at, str(refused)) from None
        except ExpressionError:
            return frozenset({()})
        return frozenset({()}) if any(self._holes[hole].constant for hole in bare) else reads

    def _bind(self, text: str) -> tuple[Expression, list[Loader]]:
        names = [] if self._detached else self._scope.mentioned(text)
        return compile_expression(text), [name.load for name in names]

    def fill(self, frame: RuleState) -> dict[str, JSON]:
        return {hole: query.evaluate(frame) for hole, query in self._holes.items()}

    def evaluate(self, frame: RuleState, document: JSON = UNSET, values: dict[str, JSON] | None = None) -> JSON:
        """`values` is what `fill` gave, for a caller that treats its errors apart."""
        if self._holes and values is None:
            values = self.fill(frame)
        expression, loaders = self._ready or self._bind_now(frame, values or {})
        if document is UNSET:
            document = frame.variables or frame.root()
            if loaders:
                document = document.copy()
                for load in loaders:
                    load(frame, document)
            if self._follows_delete and frame.request.object is None:
                request = document["request"]
                document = {**document, "request": {**request, "object": request.get("oldObject")}}
        if values:
            frame.request.memo[HOLE_VALUES] = values
        return expression.run(frame.request, document)

    def _bind_now(self, frame: RuleState, values: dict[str, JSON]) -> tuple[Expression, list[Loader]]:
        def spell(hole: re.Match[str]) -> str:
            text = to_text(values[hole[0]])
            if not self._holes[hole[0]].constant and not (_ONE_TOKEN(text) and not HOLE.search(text)):
                raise EvaluationError("data put into an expression outside quotes must be one name or one number")
            return text

        frame.request.spend(_COMPILE_COST)
        text = "".join(piece if n % 2 else HOLE.sub(spell, piece) for n, piece in enumerate(self._pieces))
        try:
            return self._bind_later(text)
        except (ExpressionError, RefusedFunction) as error:
            raise EvaluationError(f"the expression is not valid: {error}") from None
