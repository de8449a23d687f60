"""Checks of `match`: kinds that are probably misspelt, and namespaces that can never match."""

import re
from collections.abc import Iterator, Sequence
from typing import Final

from webhook.base.errors import Problem
from webhook.base.text import closest
from webhook.documents.place import Place
from webhook.engine.target import PREFERRED, KindPattern
from webhook.kube.kinds import GROUP_OF, NAMESPACED
from webhook.kube.schema.table import KINDS
from webhook.lint.notes import Level, noted
from webhook.lint.spelling import as_misspelling, is_slip
from webhook.lint.types.catalog import Catalog
from webhook.lint.types.names import in_namespaces
from webhook.policy.match import parse_kind
from webhook.policy.model import Match

_NAMESPACE_GLOB: Final = re.compile(r"[a-z0-9*?-]+").fullmatch
_SHORT: Final = {name: each.kind for each in KINDS.values() for name in each.short_names}


def check_match(match: Match, place: Place, catalog: Catalog) -> Iterator[Problem]:
    texts: Sequence[str] = match.kinds or ()
    for index, text in enumerate(texts):
        if text != "Workload":
            notes = check_kind(text, place.at("kinds", index), catalog)
            yield from (as_misspelling(note) if _is_misspelt(parse_kind(text, place)) else note for note in notes)
    for index, glob in enumerate(match.namespaces or ()):
        if not _NAMESPACE_GLOB(glob):
            help = 'a name has only a-z, 0-9 and "-", and a glob only "*" and "?"'
            problem = place.at("namespaces", index).problem(f'no namespace can match "{glob}"', help)
            yield noted(problem, "never-matches", subject=glob)
    if texts and "Workload" not in texts and not in_namespaces(parse_kind(text, place) for text in texts):
        for key, given in (("namespaces", match.namespaces), ("namespaceSelector", match.namespace_selector)):
            if given:
                problem = place.at(key).problem(f'these kinds are in no namespace, so "{key}" never holds', key=True)
                yield noted(problem, "never-matches")


def check_kind(text: str, place: Place, catalog: Catalog) -> Iterator[Problem]:
    """Any name loads, since it may be a custom kind, so only one that is close to a known kind is reported."""
    pattern = parse_kind(text, place)
    kind, group = pattern.kind, pattern.group
    served = sorted({name for versions in catalog.versions(pattern) for name in versions})
    if (group, kind) in catalog.crds and served and pattern.version not in (PREFERRED, "*", *served):
        problem = place.problem(f"{kind} is not served as {pattern.version}", f"its versions are {', '.join(served)}")
        yield noted(problem, "unknown-kind", subject=kind)
    known = [*NAMESPACED, *catalog.crds]
    if kind == "*" or (group, kind) in known or ("*" in group and any(kind == each for _, each in known)):
        return
    if group == "*":
        names = {each for _, each in known} | {"Workload"}
        shuffled = next((name for name in names if sorted(name.lower()) == sorted(kind.lower())), None)
        meant = _SHORT.get(kind.lower()) or shuffled or closest(kind, names, 0.8)
        if not meant:
            return
        help = f'did you mean "{meant}"? For a custom kind, add its group: {kind}.example.com'
    elif "*" in group:
        return
    elif same_kind := closest(group, [each for each, name in known if name == kind], 0.85):
        help = f'did you mean "{_written(same_kind, kind)}"?'
    elif same_group := closest(kind, [name for each, name in known if each == group], 0.8):
        help = f'did you mean "{_written(group, same_group)}"?'
    elif "." not in group:
        help = f'did you mean "{kind}"?' if kind in GROUP_OF else "the group of a custom kind has a dot in it"
    else:
        return
    level: Level = "warning" if group == "*" or "." in group else "error"
    yield noted(place.problem(f'unknown kind "{text}"', help), "unknown-kind", level, kind)


def _is_misspelt(unknown: KindPattern) -> bool:
    """Whether a kind that `check_kind` reports is meant for a built-in one. A group that was retired is spelt right."""
    is_custom = unknown.group == "*" or "." in unknown.group
    return not is_custom and unknown.group != "extensions" and any(is_slip(unknown.kind, each) for each in GROUP_OF)


def _written(group: str, kind: str) -> str:
    return kind if GROUP_OF.get(kind) == group else f"{kind}.{group}"
