"""Finds the fields in Kyverno policies that do not do what they seem to: misspelt ones, and credentials."""

import re
from collections.abc import Iterator, Sequence
from typing import Final

from msgspec import convert, structs

from webhook.base.data import EACH_ITEM, JSON, Path, Wildcard, children, dig
from webhook.base.errors import Problem
from webhook.base.text import closest
from webhook.documents import Document
from webhook.engine.rule import Rule
from webhook.kube.kinds import GROUP_OF
from webhook.kyverno.credentials import advice_on
from webhook.kyverno.model import Credentials
from webhook.kyverno.support import without_unset
from webhook.lint.notes import noted, without_ignored
from webhook.lint.types.catalog import Catalog
from webhook.lint.types.values import TypeUnion, union

_CREDENTIALS: Final = "imageRegistryCredentials"
#: The keys that lead from a rule to its credentials.
_ON_THE_WAY: Final = ("verifyImages", "validate", "mutate", "foreach", "context", "imageRegistry")


def check_kyverno(document: Document, rules: Sequence[Rule], catalog: Catalog) -> list[Problem]:
    """Warns of each field that a rule reads and that is nearly a known one, and of credentials. Both still load."""
    notes: list[Problem] = []
    written = dig(document.value, ("spec", "rules"))
    for index, raw in enumerate(written if rules else ()):
        for rule in (each for each in rules if each.name == dig(raw, ("name",))):
            notes += _unread_credentials(document, rule.name, without_unset(raw), ("spec", "rules", index))
            kinds = (
                structs.replace(kind, group=GROUP_OF.get(kind.kind, "*")) if kind.group == "*" else kind
                for kind in rule.scope.kinds
            )
            subject = union(map(catalog.of, kinds))
            slips = {slip for path in rule.reads if path[0] == "object" and (slip := _slip(subject, path[1:]))}
            for key, meant in sorted(slips):
                message, help = f'rule "{rule.name}": unknown field "{key}"', f'did you mean "{meant}"?'
                word = re.compile(rf"(?<![\w-]){re.escape(key)}(?![\w-])")
                path, offset = next(_mentions(raw, word, ("spec", "rules", index)), (("spec", "rules", index), None))
                problem = document.problem(path, message, help, key=offset is None, offset=offset, width=len(key))
                notes.append(noted(problem, "unknown-field", "warning", key))
    return without_ignored(notes, document)


def _unread_credentials(document: Document, rule: str, value: JSON, at: Path) -> Iterator[Problem]:
    for key, child in children(value):
        if key == _CREDENTIALS:
            if advice := advice_on(convert(child, Credentials)):
                message = f'rule "{rule}": Admit does not read {key}, so private images need their credentials set up'
                yield noted(document.problem((*at, key), message, advice, key=True), "unsupported", "warning", key)
        elif type(key) is int or key in _ON_THE_WAY:
            yield from _unread_credentials(document, rule, child, (*at, key))


def _slip(value: TypeUnion, path: Path) -> tuple[str, str] | None:
    """The first key of `path` that the schema lacks, with the key that was likely meant. None if none is close."""
    for step in path:
        if not value.known:
            return None
        if type(step) is Wildcard:
            value = value.items() if step is EACH_ITEM else value.members()
            continue
        found = [child for each in value.maps if (child := each.field(str(step)) or each.rest)]
        if not found:
            meant = closest(str(step)[:80], {key for each in value.maps for key in each.fields}, 0.85)
            return (str(step), meant) if meant else None
        value = union(found)
    return None


def _mentions(value: JSON, word: re.Pattern[str], at: Path) -> Iterator[tuple[Path, int | None]]:
    """Where a rule has a word: the path of each key (with None) and of each string (with the word's offset in it)."""
    if type(value) is str and (match := word.search(value)):
        yield at, match.start()
    for key, child in children(value):
        if type(key) is str and word.search(key):
            yield (*at, key), None
        if key not in ("message", "name") or "pattern" in at or "patchStrategicMerge" in at:
            yield from _mentions(child, word, (*at, key))
