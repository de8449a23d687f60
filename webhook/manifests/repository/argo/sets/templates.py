"""Filling an ApplicationSet's templates. Argo CD treats each string, key or value, as a template of its own."""

import re
from collections.abc import Callable, Sequence
from typing import Final

from msgspec import Struct

from webhook.base.data import JSON
from webhook.base.errors import InputError
from webhook.manifests.repository.argo.field import AppField
from webhook.manifests.repository.argo.sets.go_template import NO_VALUE, GoTemplate
from webhook.manifests.repository.argo.sets.helm_engine import run_templates
from webhook.manifests.repository.argo.sets.rows import Row, look_up_flat

#: Parameters can be made of other parameters, so without a limit text could double at each step.
MAX_FILLED_CHARACTERS: Final = 64 * 2**20
_TAG: Final = re.compile(r"\{\{([^{}]*)\}\}")


class Templates(Struct):
    """The templates of one ApplicationSet."""

    #: Its `goTemplate`.
    go: bool
    #: The ApplicationSet's spec, for errors.
    spec: AppField
    _parsed: dict[str, GoTemplate] = {}
    _characters: int = 0

    def fill(self, jobs: Sequence[tuple[JSON, Row]]) -> list[JSON]:
        """Each value, filled from its row. A row with nothing in it changes nothing. This runs helm at most once."""
        texts = [(text, row) for value, row in jobs if row for text in _templates_in(value)]
        filled = iter(self._fill_go(texts) if self.go else [self._fill_plain(text, row) for text, row in texts])
        return [_replaced(value, lambda _: next(filled)) if row else value for value, row in jobs]

    def is_unfilled(self, text: str) -> bool:
        """Whether filled text shows that it asked for a parameter that its row lacks."""
        return NO_VALUE in text if self.go else _TAG.search(text) is not None

    def _fill_plain(self, text: str, row: Row) -> str:
        def parameter(tag: re.Match[str]) -> str:
            value = look_up_flat(row, tag[1].strip())
            return tag[0] if value is None else self._counted(value)

        return _TAG.sub(parameter, self._counted(text))

    def _fill_go(self, texts: list[tuple[str, Row]]) -> list[str]:
        for text in {text for text, _ in texts} - self._parsed.keys():
            self._parsed[text] = GoTemplate(text)
        direct = [self._parsed[text].fill(row, self._counted) for text, row in texts]
        rest = [(self._parsed[text], row) for (text, row), done in zip(texts, direct, strict=True) if done is None]
        try:
            by_helm = iter(run_templates(rest) if rest else ())
        except InputError as error:
            message = f"the Go templates of this ApplicationSet need helm, and {error.problems[0].message}"
            raise self.spec.at("goTemplate").not_rendered(message, "check them against their parameters") from None
        return [self._counted(next(by_helm)) if done is None else done for done in direct]

    def _counted(self, text: str) -> str:
        self._characters += len(text)
        if self._characters > MAX_FILLED_CHARACTERS:
            message = f"the templates expand to more than {MAX_FILLED_CHARACTERS >> 20} MiB"
            raise self.spec.place.error(message, "split the ApplicationSet")
        return text


def _templates_in(value: JSON) -> list[str]:
    found: list[str] = []
    _replaced(value, found.append)
    return found


def _replaced(value: JSON, take: Callable[[str], object]) -> JSON:
    """A copy in which each string or key that has a tag is replaced by what `take` gives for it."""
    if type(value) is dict:
        return {_replaced(key, take): _replaced(child, take) for key, child in value.items()}
    if type(value) is list:
        return [_replaced(item, take) for item in value]
    return take(value) if type(value) is str and "{{" in value else value
