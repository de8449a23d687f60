"""The rows of an ApplicationSet's generators.

The second generator of a matrix runs once for each row of the first, and can use that row's parameters. So a generator
takes all of these outer rows together, which lets their templates share one run of helm.
"""

import json
from typing import Final

from msgspec import Struct

from webhook.base.data import Object
from webhook.base.text import suggest
from webhook.kube.selectors import LabelSelector, compile_selector
from webhook.manifests.repository.argo.field import AppField
from webhook.manifests.repository.argo.sets.clusters import cluster_rows
from webhook.manifests.repository.argo.sets.git import GitGenerators
from webhook.manifests.repository.argo.sets.rows import (
    Row,
    check_count,
    combined,
    flatten,
    is_live,
    look_up_flat,
    needs_clusters,
)
from webhook.manifests.repository.argo.sets.templates import Templates
from webhook.manifests.repository.model import Deployed

_ONLINE: Final = ("scmProvider", "pullRequest", "clusterDecisionResource", "plugin")
_KINDS: Final = ("list", "git", "clusters", "matrix", "merge", *_ONLINE)
#: Argo CD lets a matrix or merge hold another, but no third.
_MAX_NESTING: Final = 2


class _List(Struct, rename="camel"):
    elements: list[Object] = []
    elements_yaml: str = ""


class _Shared(Struct, rename="camel"):
    """The fields that several kinds of generator have."""

    values: dict[str, str] = {}
    flat_list: bool = False
    generators: list[Object] = []
    merge_keys: list[str] = []


def kind_of(generator: AppField) -> str:
    keys = [key for key, value in generator.convert(Object).items() if key != "selector" and value is not None]
    if len(keys) != 1:
        raise generator.place.error("a generator must be of one kind", f"give it one of {', '.join(_KINDS)}")
    if keys[0] not in _KINDS:
        raise generator.at(keys[0]).place.error(f'unknown generator "{keys[0]}"', suggest(keys[0], _KINDS), key=True)
    return keys[0]


class Generators(Struct):
    """Runs the generators of one ApplicationSet."""

    deployed: Deployed
    templates: Templates
    git: GitGenerators

    def rows(self, generator: AppField, outers: list[Row], depth: int = 0) -> list[list[Row]]:
        """The generator's rows for each outer row. Raises `InputError`."""
        kind = kind_of(generator)
        body = generator.at(kind)
        if kind in _ONLINE:
            message = f"a {kind} generator cannot be expanded offline"
            raise body.not_rendered(message, "pipe in its Applications: argocd appset generate -o yaml FILE")
        shared = body.convert(_Shared)
        if kind not in ("matrix", "merge"):
            groups = self._simple(kind, body, shared, outers)
        elif depth == _MAX_NESTING:
            raise body.place.error("a matrix or merge can be nested only once", key=True)
        elif kind == "matrix":
            groups = self._matrix(body, outers, depth + 1)
        else:
            groups = self._merge(body, shared.merge_keys, outers, depth + 1)
        selector = generator.at("selector")
        if selector.value is None:
            return groups
        selectors = self.templates.fill([(selector.value, outer) for outer in outers])
        return [_selected(rows, selector.holding(each)) for rows, each in zip(groups, selectors, strict=True)]

    def _simple(self, kind: str, body: AppField, shared: _Shared, outers: list[Row]) -> list[list[Row]]:
        settings = {key: value for key, value in body.value.items() if key not in ("values", "template")}
        known: dict[str, list[Row]] = {}
        groups, count = [], 0
        for filled in self.templates.fill([(settings, outer) for outer in outers]):
            if (key := json.dumps(filled)) not in known:
                known[key] = self._generate(kind, body.holding(filled))
            groups.append(known[key])
            check_count(count := count + len(known[key]), body)
        if shared.values:
            jobs = [
                (shared.values, combined(outer, row))
                for outer, rows in zip(outers, groups, strict=True)
                for row in rows
            ]
            values = iter(self.templates.fill(jobs))
            groups = [[row | self._shaped({"values": next(values)}) for row in rows] for rows in groups]
        return [[{"clusters": rows}] for rows in groups] if shared.flat_list else groups

    def _generate(self, kind: str, body: AppField) -> list[Row]:
        if is_live(body.at("elementsYaml").value if kind == "list" else body.value):
            raise needs_clusters(body, "this generator depends")
        if kind == "git":
            return self.git.rows(body)
        if kind == "clusters":
            return list(map(self._shaped, cluster_rows(body, self.deployed)))
        settings = body.convert(_List)
        more = body.at("elementsYaml").parsed() if settings.elements_yaml else None
        elements = settings.elements + (more.convert(list[Object]) if more and more.value is not None else [])
        return list(map(self._shaped, elements))

    def _shaped(self, row: Row) -> Row:
        return row if self.templates.go else flatten(row)

    def _matrix(self, body: AppField, outers: list[Row], depth: int) -> list[list[Row]]:
        children = body.at("generators").items()
        if len(children) != 2:
            raise body.at("generators").place.error("a matrix takes two generators", "nest a matrix for a third")
        firsts = self.rows(children[0], outers, depth)
        inner = [combined(outer, row) for outer, rows in zip(outers, firsts, strict=True) for row in rows]
        seconds = iter(self.rows(children[1], inner, depth))
        return [[combined(second, first) for first in rows for second in next(seconds)] for rows in firsts]

    def _merge(self, body: AppField, keys: list[str], outers: list[Row], depth: int) -> list[list[Row]]:
        children = body.at("generators").items()
        if len(children) < 2 or not keys:
            raise body.place.error('a merge takes "mergeKeys" and two or more generators', key=True)
        merged, *others = (
            [_by_key(rows, keys, child) for rows in self.rows(child, outers, depth)] for child in children
        )
        for other in others:
            for base, overrides in zip(merged, other, strict=True):
                base.update({key: combined(base[key], row) for key, row in overrides.items() if key in base})
        return [list(base.values()) for base in merged]


def _by_key(rows: list[Row], keys: list[str], generator: AppField) -> dict[tuple[str | None, ...], Row]:
    """The rows of one generator of a merge, by their values for the merge keys."""
    found = {}
    for row in rows:
        flat = flatten(row)
        values = tuple(look_up_flat(flat, key) for key in keys)
        if is_live(list(values)):
            raise needs_clusters(generator, "this merge depends")
        if values in found:
            raise generator.place.error(f"two rows of this generator have the same {', '.join(keys)}")
        found[values] = row
    return found


def _selected(rows: list[Row], selector: AppField) -> list[Row]:
    """The rows that a generator's selector takes, or may take for some cluster."""
    requirements = selector.convert(LabelSelector).requirements()

    def may_take(row: Row) -> bool:
        flat = flatten(row)
        known = (each for each in requirements if not is_live([look_up_flat(flat, each[0]), *each[2]]))
        return compile_selector(known)(flat)

    return list(filter(may_take, rows))
