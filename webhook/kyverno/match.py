"""`match` and `exclude`, compiled to the engine's `Scope`."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Final, TypeAlias

from webhook.base.data import JSON, Path, dig
from webhook.base.memo import memoize
from webhook.engine.request import Request, Target
from webhook.engine.rule import PREFERRED, KindPattern, Scope
from webhook.kube.glob import compile_glob, compile_globs, glob_match, has_wildcard
from webhook.kube.kinds import GROUP_OF
from webhook.kube.selectors import compile_selector
from webhook.kube.versions import SINGLE_VERSION
from webhook.kyverno import model
from webhook.kyverno.errors import Invalid
from webhook.kyverno.test_values import TestValues
from webhook.kyverno.users import BINDINGS, compile_subjects, roles_of
from webhook.kyverno.variables.scope import Needs
from webhook.policy.model import LabelSelector

Test: TypeAlias = Callable[[Request], bool]

OPERATIONS: Final = frozenset({"CREATE", "UPDATE", "DELETE", "CONNECT"})
_VERSION: Final = re.compile(r"\*|v\d(?:(?:alpha|beta)\d)?").fullmatch
_NAME_LABEL: Final = "kubernetes.io/metadata.name"


@memoize
def parse_kind(text: str) -> KindPattern:
    *front, last = text.split("/")
    match [*front, *last.split(".")]:
        case [kind]:
            return _unversioned(kind)
        case ["*", "*"]:
            return KindPattern("*", "*", "*")
        case ["*", subresource] if subresource == subresource.lower():
            return KindPattern("*", "*", subresource)
        case [version, kind] if _VERSION(version):
            return KindPattern("*", kind, "", version)
        case [kind, subresource]:
            return _unversioned(kind, subresource)
        case [version, kind, subresource] if _VERSION(version):
            return KindPattern("*", kind, subresource, version)
        case [group, version, kind]:
            return KindPattern(group, kind, "", version)
        case [group, version, kind, subresource]:
            return KindPattern(group, kind, subresource, version)
    return KindPattern("", "")


def _unversioned(kind: str, subresource: str = "") -> KindPattern:
    as_sent = has_wildcard(kind) or (GROUP_OF.get(kind), kind) in SINGLE_VERSION
    return KindPattern("*", kind, subresource, "*" if as_sent else PREFERRED)


def _kind_patterns(kinds: Sequence[str]) -> list[KindPattern]:
    patterns = [parse_kind(kind) for kind in kinds]
    return patterns + [
        KindPattern("", "Pod", "ephemeralcontainers")
        for each in patterns
        if not each.subresource and _selects_pods(each)
    ]


def _selects_pods(pattern: KindPattern) -> bool:
    parts = ((pattern.kind, "Pod"), (pattern.group, ""), (pattern.version or "*", "v1"))
    return all(compile_glob(glob)(text) for glob, text in parts)


def _tags(resource: JSON, key: str) -> Mapping[str, str]:
    tags = dig(resource, ("metadata", key))
    return tags if type(tags) is dict else {}


def _own_tags(request: Request, key: str) -> Mapping[str, str]:
    """A test may hold an object that no API server would take. Kyverno sees none of its tags if one is no string."""
    tested = type(request.lookups) is TestValues
    tags = _tags(request.labelled_object() if key == "labels" and not tested else request.subject, key)
    return {} if tested and any(text is not None and type(text) is not str for text in tags.values()) else tags


def _has_pair(key: str, value: str) -> Callable[[Mapping[str, str]], bool]:
    is_key, is_value = compile_glob(key), compile_glob(value)
    return lambda tags: any(is_key(name) and type(text) is str and is_value(text) for name, text in tags.items())


def _selector(selector: LabelSelector, at: Path) -> Callable[[Mapping[str, str]], bool]:
    wild = {key: value for key, value in selector.match_labels.items() if has_wildcard(key + value)}
    requirements = [(key, "In", [value]) for key, value in selector.match_labels.items() if key not in wild]
    for index, each in enumerate(selector.match_expressions):
        if bool(each.values) != each.operator.endswith("In"):
            raise Invalid(
                (*at, "matchExpressions", index), "In and NotIn need values, and the other operators take none"
            )
        requirements.append((each.key, each.operator, each.values))
    tests = [compile_selector(requirements), *(_has_pair(*pair) for pair in wild.items())]
    return lambda labels: all(test(labels) for test in tests)


def compile_namespace_selector(selector: LabelSelector, at: Path) -> Test:
    selects = _selector(selector, at)
    keys = {*selector.match_labels, *(each.key for each in selector.match_expressions)}

    def test(request: Request) -> bool:
        if not request.namespace or request.target.is_namespace:
            return selects({})
        if keys <= {_NAME_LABEL} and type(request.lookups) is not TestValues:
            return selects({_NAME_LABEL: request.namespace})
        return selects(_tags(request.lookups.namespace(request.namespace), "labels"))

    return test


def _is_named(matches: Callable[[str], bool], request: Request) -> bool:
    name = dig(request.subject, ("metadata", "name")) or dig(request.subject, ("metadata", "generateName"))
    return matches(name if type(name) is str else request.name)


def _has_user(request: Request) -> bool:
    return bool(request.fields.get("userInfo") or (type(request.lookups) is TestValues and request.lookups.user))


def all_of(tests: Sequence[Test]) -> Test:
    return tests[0] if len(tests) == 1 else lambda request: all(test(request) for test in tests)


def _any_of(tests: Sequence[Test]) -> Test:
    return tests[0] if len(tests) == 1 else lambda request: any(test(request) for test in tests)


def _target_test(resources: model.Resources, section: str) -> Test:
    """What is excluded or excepted in one version is not so in another."""
    kinds = _kind_patterns(resources.kinds) or [KindPattern("*", "*", "*")]
    operations = frozenset(resources.operations) if section != "exception" and resources.operations else OPERATIONS

    def is_target(target: Target) -> bool:
        named = [kind for kind in kinds if section == "match" or glob_match(kind.version or "*", target.version)]
        return Scope(tuple(named), operations).selects(target)

    selects = memoize(is_target, 256)
    return lambda request: selects(request.target)


def _object_tests(resources: model.Resources, needs: Needs, at: Path, in_exception: bool) -> list[Test]:
    tests: list[Test] = []
    reads: list[str] = []
    for names in filter(None, (resources.names, [resources.name] if resources.name else [])):
        tests.append(partial(_is_named, compile_globs(names)))
        reads += ["name", "generateName"]
    if resources.namespaces:
        placed = compile_globs(resources.namespaces)
        tests.append(lambda request: placed(request.namespace))
        reads.append("namespace")
    if resources.annotations:
        pairs = [_has_pair(*pair) for pair in resources.annotations.items()]
        tests.append(lambda request: all(has(_own_tags(request, "annotations")) for has in pairs))
        reads.append("annotations")
    if resources.selector is not None:
        selects = _selector(resources.selector, (*at, "selector"))
        tests.append(lambda request: selects(_own_tags(request, "labels")))
        reads.append("labels")
        needs.has_selector = True
    if resources.namespace_selector is not None:
        surrounds = compile_namespace_selector(resources.namespace_selector, (*at, "namespaceSelector"))
        tests.append(lambda request: in_exception if request.target.is_namespace else surrounds(request))
        reads.append("namespace")
    needs.reads.update(("request", "object", "metadata", key) for key in reads)
    return tests


def _user_test(filter: model.Filter, needs: Needs, at: Path) -> Test:
    needs.user = needs.user or at
    tests = [compile_subjects(filter.subjects)] if filter.subjects else []
    for key, names in (("roles", filter.roles), ("clusterRoles", filter.cluster_roles)):
        if names:
            needs.sources.update(BINDINGS)
            tests.append(lambda r, key=key, wanted=frozenset(names): not wanted.isdisjoint(roles_of(r)[key]))  # type: ignore[misc]
    return all_of(tests)


def _filter(filter: model.Filter, needs: Needs, at: Path, section: str) -> Test:
    described = filter.resources != model.Resources()
    if not described and not filter.about_user:
        return lambda request: False
    tests = [_target_test(filter.resources, section)]
    tests += _object_tests(filter.resources, needs, (*at, "resources"), section == "exception")
    if filter.about_user:
        user, unknown = _user_test(filter, needs, at), described and section == "match"
        # Outside `match`, a subject of `*` takes in even the empty name of nobody.
        always = section != "match" and not filter.roles and not filter.cluster_roles
        tests.append(lambda request: user(request) if always or _has_user(request) else unknown)
    return all_of(tests)


def compile_filters(match: model.Match, needs: Needs, at: Path, section: str) -> Test:
    """`section` is `match`, `exclude` or `exception`."""
    key = "any" if match.any else "all" if match.all else ""
    tests = [_filter(each, needs, (*at, key, n) if key else at, section) for n, each in enumerate(match.filters)]
    return _any_of(tests) if match.any else all_of(tests)


def compile_scope(match: model.Match, exclude: model.Match, namespace: str, needs: Needs, at: Path) -> Scope:
    """`namespace` is that of a namespaced Policy."""
    for key, section in (("match", match), ("exclude", exclude)):
        if "{{" in repr(section):
            raise Invalid((*at, key), f"variables are not allowed in {key}")
    filters = match.filters
    kinds = _kind_patterns([kind for each in filters for kind in each.resources.kinds])
    if KindPattern("", "") in kinds:
        raise Invalid((*at, "match"), "an entry of kinds is not a kind", "write [group/][version/]Kind[/subresource]")
    if not kinds and not any(each.about_user for each in filters):
        raise Invalid((*at, "match"), "match names no kinds", "add resources.kinds")
    chosen = [frozenset(each.resources.operations) or OPERATIONS for each in filters]
    operations = frozenset.union(*chosen) if match.any else frozenset.intersection(*chosen)

    tests = []
    if namespace:
        needs.reads.add(("request", "object", "metadata", "namespace"))
        tests.append(lambda request: request.namespace == namespace and not request.target.is_namespace)
    only = filters[0].resources
    if filters != [type(filters[0])(model.Resources(kinds=only.kinds, operations=only.operations))]:
        tests.append(compile_filters(match, needs, (*at, "match"), "match"))
    if exclude != model.Match():
        excluded = compile_filters(exclude, needs, (*at, "exclude"), "exclude")
        tests.append(lambda request: not excluded(request))
    return Scope(tuple(dict.fromkeys(kinds)) or (KindPattern("*", "*"),), operations, all_of(tests) if tests else None)
