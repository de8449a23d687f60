"""`match` and `exclude`, compiled to the engine's `Scope`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Final, Literal, TypeAlias

from msgspec import structs

from webhook.base.data import dig
from webhook.base.memo import memoize
from webhook.documents.place import Place
from webhook.engine.request import Request
from webhook.engine.rule import RequestTest, Scope
from webhook.engine.target import ALL_OPERATIONS, PREFERRED, KindPattern, Target
from webhook.kube.glob import compile_glob, compile_globs, glob_match, has_wildcard
from webhook.kube.kinds import GROUP_OF, SINGLE_VERSION
from webhook.kube.selectors import LabelSelector, compile_selector
from webhook.kyverno import model
from webhook.kyverno.host import Host
from webhook.kyverno.variables.scope import NameScope, RuleNeeds
from webhook.kyverno.variables.users import BINDINGS, compile_subjects, roles_of

#: Where a filter stands. Kyverno reads the same filter a little differently in each.
_Section: TypeAlias = Literal["match", "exclude", "exception"]

_VERSION: Final = re.compile(r"\*|v\d(?:(?:alpha|beta)\d)?").fullmatch


@memoize
def parse_kind(text: str) -> KindPattern:
    """Parse `[group/][version/]Kind[/subresource]`. Text that is no kind gives a pattern that matches nothing."""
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
    has_pods = any(not each.subresource and _selects_pods(each) for each in patterns)
    return [*patterns, KindPattern("", "Pod", "ephemeralcontainers")] if has_pods else patterns


def _selects_pods(pattern: KindPattern) -> bool:
    parts = ((pattern.kind, "Pod"), (pattern.group, ""), (pattern.version or "*", "v1"))
    return all(compile_glob(glob)(text) for glob, text in parts)


def _has_pair(key: str, value: str) -> Callable[[Mapping[str, str]], bool]:
    is_key, is_value = compile_glob(key), compile_glob(value)
    return lambda tags: any(is_key(name) and type(text) is str and is_value(text) for name, text in tags.items())


def _selector(selector: LabelSelector, place: Place) -> Callable[[Mapping[str, str]], bool]:
    """A test of labels. Unlike in Kubernetes, the keys and values of `matchLabels` may be globs."""
    for index, _ in selector.malformed():
        message = "In and NotIn need values, and the other operators take none"
        raise place.at("matchExpressions", index).error(message)
    wild = {key: value for key, value in selector.match_labels.items() if has_wildcard(key + value)}
    plain = {key: value for key, value in selector.match_labels.items() if key not in wild}
    requirements = structs.replace(selector, match_labels=plain).requirements()
    tests = [compile_selector(requirements), *(_has_pair(*pair) for pair in wild.items())]
    return lambda labels: all(test(labels) for test in tests)


def compile_namespace_selector(selector: LabelSelector, host: Host, place: Place) -> RequestTest:
    selects, keys = _selector(selector, place), {key for key, _, _ in selector.requirements()}
    return lambda request: selects(
        host.namespace_labels(request, keys) if request.namespace and not request.target.is_namespace else {}
    )


def name_of(request: Request) -> str:
    name = dig(request.subject, ("metadata", "name")) or dig(request.subject, ("metadata", "generateName"))
    return name if type(name) is str else request.name


def _is_named(matches: Callable[[str], bool], request: Request) -> bool:
    return matches(name_of(request))


def _joined(tests: Sequence[RequestTest], combine: Callable[[Iterable[bool]], bool] = all) -> RequestTest:
    return tests[0] if len(tests) == 1 else lambda request: combine(test(request) for test in tests)


def _target_test(resources: model.Resources, section: _Section) -> RequestTest:
    """Test the kind and the operation. Only in `match` does a kind with a version take in its other versions."""
    kinds = _kind_patterns(resources.kinds) or [KindPattern("*", "*", "*")]
    operations = ALL_OPERATIONS if section == "exception" else frozenset(resources.operations) or ALL_OPERATIONS

    def is_target(target: Target) -> bool:
        named = [kind for kind in kinds if section == "match" or glob_match(kind.version or "*", target.version)]
        return Scope(tuple(named), operations).selects(target)

    selects = memoize(is_target, 256)
    return lambda request: selects(request.target)


def _object_tests(resources: model.Resources, scope: NameScope, place: Place, in_exception: bool) -> list[RequestTest]:
    needs, host = scope.needs, scope.host
    tests: list[RequestTest] = []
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
        tests.append(lambda request: all(has(host.tags(request.subject, "annotations")) for has in pairs))
        plain = not any(map(has_wildcard, resources.annotations))
        paths = [(key,) for key in resources.annotations] if plain else [()]
        needs.reads.update(("request", "object", "metadata", "annotations", *path) for path in paths)
    if resources.selector is not None:
        selects = _selector(resources.selector, place.at("selector"))
        tests.append(lambda request: selects(host.tags(request.labelled_object(), "labels")))
        reads.append("labels")
        needs.has_selector = True
    if resources.namespace_selector is not None:
        surrounds = compile_namespace_selector(resources.namespace_selector, host, place.at("namespaceSelector"))
        tests.append(lambda request: in_exception if request.target.is_namespace else surrounds(request))
        reads.append("namespace")
    needs.reads.update(("request", "object", "metadata", key) for key in reads)
    return tests


def _has_role(key: str, wanted: frozenset[str], request: Request) -> bool:
    return not wanted.isdisjoint(roles_of(request)[key])


def _user_test(filter: model.Filter, needs: RuleNeeds, place: Place) -> RequestTest:
    needs.user = needs.user or place
    tests = [compile_subjects(filter.subjects)] if filter.subjects else []
    for key, names in (("roles", filter.roles), ("clusterRoles", filter.cluster_roles)):
        if names:
            needs.sources.update(BINDINGS)
            tests.append(partial(_has_role, key, frozenset(names)))
    return _joined(tests)


def _filter(filter: model.Filter, scope: NameScope, place: Place, section: _Section) -> RequestTest:
    described = filter.resources != model.Resources()
    if not described and not filter.about_user:
        return lambda request: False
    tests = [_target_test(filter.resources, section)]
    tests += _object_tests(filter.resources, scope, place.at("resources"), section == "exception")
    if filter.about_user:
        user, without_user = _user_test(filter, scope.needs, place), described and section == "match"
        # Outside `match`, subjects are tested even if the request has no user, since `*` matches an empty name.
        always = section != "match" and not filter.roles and not filter.cluster_roles
        tests.append(lambda request: user(request) if always or request.field("userInfo") else without_user)
    return _joined(tests)


def compile_filters(match: model.Match, scope: NameScope, place: Place, section: _Section) -> RequestTest:
    """Compile the filters of a `match` or an `exclude`, whether in `any`, in `all` or on their own."""
    key = "any" if match.any else "all" if match.all else ""
    tests = [_filter(each, scope, place.at(key, n) if key else place, section) for n, each in enumerate(match.filters)]
    return _joined(tests, any if match.any else all)


def compile_scope(match: model.Match, exclude: model.Match, scope: NameScope, place: Place) -> Scope:
    for key, section in (("match", match), ("exclude", exclude)):
        if "{{" in repr(section):
            raise place.at(key).error(f"variables are not allowed in {key}")
    filters = match.filters
    kinds = _kind_patterns([kind for each in filters for kind in each.resources.kinds])
    if KindPattern("", "") in kinds:
        raise place.at("match").error("an entry of kinds is not a kind", "write [group/][version/]Kind[/subresource]")
    if not kinds and not any(each.about_user for each in filters):
        raise place.at("match").error("match names no kinds", "add resources.kinds")
    chosen = [frozenset(each.resources.operations) or ALL_OPERATIONS for each in filters]
    operations = frozenset.union(*chosen) if match.any else frozenset.intersection(*chosen)

    tests = []
    if namespace := scope.namespace:
        scope.needs.reads.add(("request", "object", "metadata", "namespace"))
        tests.append(lambda request: request.namespace == namespace and not request.target.is_namespace)
    only = filters[0].resources
    if filters != [type(filters[0])(model.Resources(kinds=only.kinds, operations=only.operations))]:
        tests.append(compile_filters(match, scope, place.at("match"), "match"))
    if exclude != model.Match():
        excluded = compile_filters(exclude, scope, place.at("exclude"), "exclude")
        tests.append(lambda request: not excluded(request))
    return Scope(tuple(dict.fromkeys(kinds)) or (KindPattern("*", "*"),), operations, _joined(tests) if tests else None)
