"""A policy's or an exception's `match` and `exclude` in one form for both formats, and what they say of a namespace.

A block is a map of tests that must all hold, as in Admit's `match`. One with the key `all` holds further blocks.
"""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from webhook.base.data import JSON, Object, dig
from webhook.kube.glob import compile_globs, has_wildcard
from webhook.kube.selectors import LabelSelector, Requirement, compile_selector
from webhook.loading.loaded import DocumentStatus
from webhook.policy.extends import Definition


class WrittenScope(Struct):
    match: list[Object]
    exclude: list[Object] = []

    def reaches(self, namespace: Object) -> bool:
        """Whether it takes in any request in this Namespace."""
        excluded = any(takes_all(block, namespace) for block in self.exclude)
        return not excluded and any(takes_some(block, namespace) for block in self.match)


def native_scope(definition: Definition) -> WrittenScope:
    excluded = [match for match, _ in definition.excludes]
    return WrittenScope([msgspec.to_builtins(definition.spec.match) or {}], msgspec.to_builtins(excluded))


def kyverno_scopes(status: DocumentStatus) -> list[WrittenScope]:
    """The scope of each rule that a policy of Kyverno's runs, or that of one of its exceptions."""
    value, names = status.document.value, {rule.name for rule in status.every_rule}
    written = [rule for rule in value["spec"].get("rules") or () if rule.get("name") in names] or [value["spec"]]
    scopes = [WrittenScope([*_blocks(each.get("match"))], [*_blocks(each.get("exclude"))]) for each in written]
    if value["kind"] == "Policy" and (namespace := value["metadata"].get("namespace")):
        for scope in scopes:
            scope.match = [{"all": [block, {"namespaces": [namespace]}]} for block in scope.match]
    return scopes


def distinct(blocks: Iterable[Object]) -> list[Object]:
    return [*{msgspec.json.encode(block): block for block in blocks}.values()]


def _blocks(match: JSON) -> Iterator[Object]:
    if alternatives := dig(match, ("any",)):
        yield from map(_flat, alternatives)
    elif parts := dig(match, ("all",)):
        yield {"all": [*map(_flat, parts)]}
    elif block := _flat(match):
        yield block


def _flat(block: JSON) -> Object:
    """One of Kyverno's filters, with the tests under `resources` beside the others."""
    tests = {**(block or {}), **(dig(block, ("resources",)) or {})}
    return {key: value for key, value in tests.items() if value and key != "resources"}


def takes_some(block: Object, namespace: Object) -> bool:
    """Whether a block may take in a request in this Namespace."""
    if "all" in block:
        return all(takes_some(each, namespace) for each in block["all"])
    metadata = namespace["metadata"]
    if (globs := block.get("namespaces")) and not compile_globs(globs)(metadata["name"]):
        return False
    requirements = _requirements(block)
    return requirements is None or compile_selector(requirements)(metadata.get("labels", {}))


def takes_all(block: Object, namespace: Object) -> bool:
    """Whether a block surely takes in every request in this Namespace."""
    if "all" in block:
        return all(takes_all(each, namespace) for each in block["all"])
    only_namespaces = bool(block) and block.keys() <= {"namespaces", "namespaceSelector"}
    return only_namespaces and _requirements(block) is not None and takes_some(block, namespace)


def _requirements(block: Object) -> list[Requirement] | None:
    """Those of a block's `namespaceSelector`. None for one in Kyverno's wider syntax, which may take in any."""
    try:
        selector = msgspec.convert(block.get("namespaceSelector") or {}, LabelSelector)
    except msgspec.ValidationError:
        return None
    return None if any(has_wildcard(k + v) for k, v in selector.match_labels.items()) else selector.requirements()
