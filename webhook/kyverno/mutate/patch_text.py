"""The text of a `patchesJson6902`, parsed once at load.

Kyverno pastes each variable into the text and parses the result, so data can add operations of its own. Here a variable
stays in the scalar in which it was written. As in Kyverno, quotes around that scalar make it a string.
"""

import re
from typing import Final

import yaml

from webhook.base.data import JSON, Object
from webhook.base.errors import InputError
from webhook.documents import read_documents
from webhook.documents.place import Place
from webhook.documents.scalars import as_value, resolve
from webhook.expr.errors import EvaluationError
from webhook.expr.functions.standard import weigh
from webhook.kyverno.mutate.json_patch import mistake_in
from webhook.kyverno.variables.scalars import to_text
from webhook.kyverno.variables.scope import NameScope, RuleState
from webhook.kyverno.variables.templates import Evaluate, VariableText, resolve_references

#: What stands for a variable while the text is parsed: its number, between two characters for private use.
_STAND_IN: Final = re.compile("\U0010fff0([0-9]+)\U0010fff1")


def _parsed(text: str) -> JSON:
    """Raises `EvaluationError`."""
    try:
        # The marker keeps a text that starts with a bracket from being read as strict JSON.
        documents = read_documents(f"---\n{text}", "patchesJson6902")
    except InputError as error:
        raise EvaluationError(f"the patch is not valid YAML: {error.problems[0].message}") from None
    return documents[0].value if documents else []


def _has_computed_shape(tree: JSON) -> bool:
    """Whether a variable stands for the patch, an operation, a key, an `op` or the start of a pointer."""
    parts = []
    for each in tree if type(tree) is list else [tree]:
        parts += [*each, each.get("op"), each.get("path"), each.get("from")] if type(each) is dict else [each]
    return any(type(part) is str and _STAND_IN.match(part) for part in parts)


class PatchText:
    """Raises `InputError` for a text that can give no patch."""

    def __init__(self, text: str, scope: NameScope, place: Place) -> None:
        if _STAND_IN.search(text):
            raise place.error("the text holds a character that is reserved")
        self._text = VariableText(resolve_references(text, place), scope, place)
        pieces = self._text.pieces
        outline = "".join(f"\U0010fff0{n}\U0010fff1" if n % 2 else piece for n, piece in enumerate(pieces))
        try:
            tree = _parsed(outline)
        except EvaluationError as error:
            raise place.error(str(error)) from None
        if not _has_computed_shape(tree) and (mistake := mistake_in(tree)):
            raise place.error(mistake)
        scalars = (each for each in yaml.scan(outline, yaml.CSafeLoader) if isinstance(each, yaml.ScalarToken))
        self._unquoted = {each.value for each in scalars if each.plain}
        self._evaluate = self._compile(tree)

    def operations(self, state: RuleState) -> list[Object]:
        """Raises one of `FAULTS`."""
        operations: list[Object] = self._evaluate(state)
        if isinstance(operations, str):  # The whole text is a variable.
            operations = _parsed(operations)
        if mistake := mistake_in(operations):
            raise EvaluationError(mistake)
        return operations

    def _compile(self, value: JSON) -> Evaluate:
        if type(value) is list:
            items = list(map(self._compile, value))
            return lambda state: [item(state) for item in items]
        if type(value) is dict:
            fields = [(self._string(key), self._compile(child)) for key, child in value.items()]
            return lambda state: {key(state): child(state) for key, child in fields}
        if type(value) is not str or not _STAND_IN.search(value):
            return lambda state: value
        string = self._string(value)
        return (lambda state: _unquoted(string(state))) if value in self._unquoted else string

    def _string(self, scalar: str) -> Evaluate:
        parts = _STAND_IN.split(scalar)
        markers = {n: self._text.pieces[int(parts[n])] for n in range(1, len(parts), 2)}

        def evaluate(state: RuleState) -> str:
            filled = parts.copy()
            for position, marker in markers.items():
                value = self._text.value_of(marker, state)
                weigh(state.request, value)
                filled[position] = to_text(value)
            return "".join(filled)

        return evaluate


def _unquoted(text: str) -> JSON:
    """The one value that a text is when it stands without quotes, such as a number or a map written as JSON."""
    text = text.strip()
    return _parsed(text) if text.startswith(("{", "[", '"', "'")) else as_value(resolve(text))
