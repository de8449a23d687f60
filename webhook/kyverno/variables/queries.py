"""One expression of a rule, with the nested variables and the context entries that it needs."""

import re
from collections.abc import Mapping
from typing import Final

from msgspec import UNSET

from webhook.base.data import JSON, Path
from webhook.base.memo import memoize
from webhook.documents.place import Place
from webhook.expr.errors import EvaluationError, ExpressionError
from webhook.expr.reads import Origins
from webhook.kyverno.errors import Unsupported
from webhook.kyverno.variables.dialect import (
    MARKER,
    MARKER_VALUES,
    QUOTED,
    KyvernoExpression,
    RefusedFunction,
    compile_expression,
)
from webhook.kyverno.variables.provenance import of_expression
from webhook.kyverno.variables.scalars import to_text
from webhook.kyverno.variables.scope import Elements, Loader, NameScope, RuleState

# What data may be where it stands outside quotes: one name or one index.
_ONE_TOKEN: Final = re.compile(r'\w{1,320}|-\d{1,20}|"[^"\\]{0,320}"', re.ASCII).fullmatch
_COMPILE_COST: Final = 5000


class BoundQuery:
    """An expression in its place in a rule.

    `variables` are the `{{ }}` nested in `text`, by marker. `braced` says that the expression stood in `{{ }}` itself.
    With `detached`, it runs on a document that is given to `evaluate`, not on the rule's variables.
    """

    def __init__(
        self,
        text: str,
        variables: Mapping[str, "BoundQuery"],
        scope: NameScope,
        place: Place,
        braced: bool = False,
        detached: bool = False,
    ) -> None:
        self.text, self._scope, self._place, self._detached = text, scope, place, detached
        self._variables = {marker: variables[marker] for marker in MARKER.findall(text)}
        self._follows_delete = braced and "request.object" in text
        self._pieces = QUOTED.split(text)
        self._ready: tuple[KyvernoExpression, list[Loader]] | None = None
        self.field: Path | None = None
        if any(MARKER.search(piece) for piece in self._pieces[::2]):
            # A variable is part of the syntax here, so each value of it is an expression of its own.
            self._bind_later = memoize(self._bind, 64)
            own, scope.needs.items_may_raise = self._bare_reads(), True
        else:
            own = self._compile(braced)
        names = [] if detached else scope.mentioned(text, place if braced else None)
        parts = [*(name.reads for name in names), *(marker.reads for marker in self._variables.values())]
        self.reads: frozenset[Path] = (frozenset() if detached else own).union(*parts)
        scope.needs.reads |= self.reads
        fixed = {name.name for name in names} - {name.name for name in names if not name.constant}
        reads_only_fixed = all(path and path[0] in fixed for path in own)
        #: Its value comes from the policy's text alone, and never from a request.
        self.constant: bool = self._ready is not None and not self._variables and reads_only_fixed

    def _compile(self, braced: bool) -> frozenset[Path]:
        try:
            self._ready = self._bind(self.text)
        except RefusedFunction as refused:
            raise Unsupported(self._place, str(refused)) from None
        except ExpressionError as error:
            if self._scope.host.is_webhook or (braced and error.kind == "syntax"):
                shown = MARKER.sub("{{...}}", self.text)
                raise self._place.error(f"{error.message}, in: {shown}", error.help) from None
            self._bind_later = self._bind
            return frozenset()
        self.field = self._ready[0].field
        self._scope.needs.items_may_raise |= self._ready[0].items_may_raise
        return self._ready[0].reads

    def _bare_reads(self) -> frozenset[Path]:
        """What an expression with variables outside quotes may read: everything, unless they only choose a field."""
        bare = MARKER.findall("".join(self._pieces[::2]))
        quoted = [piece if n % 2 else MARKER.sub(r'"\1"', piece) for n, piece in enumerate(self._pieces)]
        try:
            reads = compile_expression("".join(quoted)).reads
        except RefusedFunction as refused:
            raise Unsupported(self._place, str(refused)) from None
        except ExpressionError:
            return frozenset({()})
        return frozenset({()}) if any(self._variables[marker].constant for marker in bare) else reads

    def _bind(self, text: str) -> tuple[KyvernoExpression, list[Loader]]:
        names = [] if self._detached else self._scope.mentioned(text)
        return compile_expression(text), [name.load for name in names]

    def origins(self, elements: Elements = (), document: Origins | None = None) -> Origins:
        """Whose text its value holds. An entry of the rule gets the `elements` of the loops that use it."""
        elements = self._scope.elements or elements
        if document is None:
            names = {"request": Origins.at("request")}
            for depth, element in enumerate(elements):
                names["element"] = names[f"element{depth}"] = element
            # All in their order, so that each finds those before it worked out, however long a chain they make.
            found = [(each, each.origins(elements)) for each in self._scope.names if each.origins]
            names |= {each.name: origins for each, origins in found if each.is_in(self.text)}
            document = Origins(fields=names)
        variables = {marker: query.origins(elements) for marker, query in self._variables.items()}
        return of_expression(self.text, document, variables)

    def fill(self, state: RuleState) -> dict[str, JSON]:
        return {marker: query.evaluate(state) for marker, query in self._variables.items()}

    def evaluate(self, state: RuleState, document: JSON = UNSET, values: dict[str, JSON] | None = None) -> JSON:
        """Run the expression. A caller that handles the errors of `fill` apart passes its result as `values`."""
        if self._variables and values is None:
            values = self.fill(state)
        expression, loaders = self._ready or self._bind_now(state, values or {})
        if state.drops_faulty_items and expression.items_may_raise:
            expression = compile_expression(expression.text, drops_faulty_items=True)
        if document is UNSET:
            document = state.variables or state.root()
            if loaders:
                document = document.copy()
                for load in loaders:
                    load(state, document)
            if self._follows_delete and state.request.object is None:
                request = document["request"]
                document = {**document, "request": {**request, "object": request.get("oldObject")}}
        if values:
            state.request.memo[MARKER_VALUES] = values
        return expression.run(state.request, document)

    def _bind_now(self, state: RuleState, values: dict[str, JSON]) -> tuple[KyvernoExpression, list[Loader]]:
        def spell(marker: re.Match[str]) -> str:
            text = to_text(values[marker[0]])
            if not self._variables[marker[0]].constant and not (_ONE_TOKEN(text) and not MARKER.search(text)):
                raise EvaluationError("data put into an expression outside quotes must be one name or one number")
            return text

        state.request.spend(_COMPILE_COST)
        text = "".join(piece if n % 2 else MARKER.sub(spell, piece) for n, piece in enumerate(self._pieces))
        try:
            return self._bind_later(text)
        except (ExpressionError, RefusedFunction) as error:
            raise EvaluationError(f"the expression is not valid: {error}") from None
