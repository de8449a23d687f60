"""`match` and `exclude`, as tests of a request."""

import re
from collections.abc import Sequence
from typing import Final, TypeAlias

from msgspec import Struct, structs

from webhook.base.data import JSON, Path, Unknown, dig, format_path
from webhook.base.memo import memoize
from webhook.base.text import closest, suggest
from webhook.documents.place import Place
from webhook.engine.lookups import UnknownError
from webhook.engine.plan import pod_path_of
from webhook.engine.request import Request
from webhook.engine.rule import RequestTest, Scope
from webhook.engine.target import ALL_OPERATIONS, PREFERRED, KindPattern
from webhook.kube.glob import compile_globs
from webhook.kube.kinds import AUTOSCALER, GROUP_OF, KIND_OF, NAMESPACED, SINGLE_VERSION, VERSION
from webhook.kube.selectors import NAME_LABEL, LabelSelector, Requirement, compile_selector, compile_user_test
from webhook.kube.subresources import CONNECT_SUBRESOURCES, POD_SUBRESOURCES, SUBRESOURCES
from webhook.kube.workloads import POD_PATHS
from webhook.policy.model import Match

#: The custom kinds that `Workload` stands for, each with the path of its pod template.
CustomWorkloads: TypeAlias = Sequence[tuple[KindPattern, Path]]

_KIND: Final = re.compile(r"(\*|[A-Za-z][A-Za-z0-9]*)(?:\.([a-z0-9*.-]+))?(?:/([A-Za-z*]+))?").fullmatch
_KIND_HELP: Final = "write Service, Pod/exec, Rollout.argoproj.io or, with a version, Rollout.v1alpha1.argoproj.io"


class CompiledMatch(Struct):
    """A compiled `Match`, with the paths that it reads."""

    scope: Scope
    reads: frozenset[Path]
    has_selector: bool


def parse_kind(text: str, place: Place, versioned: bool = True) -> KindPattern:
    """Parse `Kind[.version][.group][/subresource]`. A version is allowed only where `versioned`.

    Without a group, the name of a built-in kind means that kind alone, and any other name that kind in every group.
    """
    parts = _KIND(text)
    if not parts or (parts[3] or "")[:1].isupper():
        raise place.error(f'"{text}" is not a kind', _KIND_HELP)
    kind, group, subresource = parts[1], parts[2], parts[3] or ""
    version, _, rest = (group or "").partition(".")
    if VERSION.fullmatch(version) and rest:
        group = rest
        _check_version(KindPattern(group, kind, "", version), place, versioned)
    else:
        version = PREFERRED
    if kind == "Workload" and (group is None or group in GROUP_OF.values()):
        help = "name one, such as Deployment"
        raise place.error('"Workload" stands for several kinds, and cannot be used here', help)
    if kind != "*" and kind not in GROUP_OF and (group is None or group in GROUP_OF.values()):
        by_plural = next((name for (_, resource), name in KIND_OF.items() if resource == kind.lower()), None)
        meant = by_plural or closest(kind, [*GROUP_OF, "Workload"], cutoff=0.85)
        if meant or not kind[0].isupper():
            help = f'did you mean "{meant}"? ' if meant else "a kind starts with a capital. "
            raise place.error(f'unknown kind "{kind}"', f"{help}For a custom kind, add its group: Kind.example.com")
    if group is None:
        group = GROUP_OF.get(kind, "*")
    elif kind in GROUP_OF and group in {*GROUP_OF.values(), "core", "v1"} and (group, kind) not in NAMESPACED:
        raise place.error(f'{kind} is not in the group "{group}"', f'write "{kind}"')
    if (group, kind) in NAMESPACED and subresource not in ("", "*", *SUBRESOURCES):
        raise place.error(f'unknown subresource "{subresource}"', suggest(subresource, SUBRESOURCES))
    return KindPattern(group, kind, subresource, "*" if kind == "*" or (group, kind) in SINGLE_VERSION else version)


def _check_version(kind: KindPattern, place: Place, allowed: bool) -> None:
    without = f'write "{kind.kind}.{kind.group}"'
    if not allowed:
        raise place.error('only "match" and "workloads" can name a version', without)
    if "*" in kind.kind + kind.group:
        raise place.error("a wildcard takes each object in the version that was sent", without)
    known = ("v1", "v2") if (kind.group, kind.kind) == AUTOSCALER else ("v1",)
    if kind.version not in known and (kind.group, kind.kind) in (AUTOSCALER, *SINGLE_VERSION):
        raise place.error(f"clusters serve {kind.kind} only as {' and '.join(known)}", without)


def _kinds(texts: Sequence[str], place: Place, custom: CustomWorkloads, versioned: bool) -> tuple[KindPattern, ...]:
    kinds: list[KindPattern] = []
    for index, text in enumerate(texts):
        if text == "Workload":
            kinds += [*(KindPattern(*kind) for kind in POD_PATHS), *(kind for kind, _ in custom)]
        else:
            kinds.append(parse_kind(text, place.at(index), versioned))
    if KindPattern("", "Pod") in kinds or KindPattern("*", "*") in kinds:
        # These change a running Pod's spec, so a rule on Pods that missed them could be walked around.
        kinds += [KindPattern("", "Pod", subresource) for subresource in POD_SUBRESOURCES]
    return tuple(dict.fromkeys(kinds))


def compile_match(match: Match, place: Place, custom: CustomWorkloads) -> CompiledMatch:
    if not match.kinds:
        raise place.error('"match" needs "kinds"', "for Pods and their controllers: kinds: [Workload]", key=True)
    kinds = _kinds(match.kinds, place.at("kinds"), custom, versioned=True)
    connects = [kind for kind in kinds if kind.subresource in CONNECT_SUBRESOURCES]
    operations = set(match.operations or ["CREATE", "UPDATE"])
    if connects and not match.operations:
        operations = {"CONNECT"} if len(connects) == len(kinds) else {*operations, "CONNECT"}
    if connects and "CONNECT" not in operations:
        raise place.at("operations").error(f"{connects[0].subresource} comes only as CONNECT", "add CONNECT")
    return _filter(match, place, kinds, frozenset(operations), custom if "Workload" in match.kinds else None)


def compile_carve_out(match: Match, place: Place, custom: CustomWorkloads, workloads: bool) -> CompiledMatch:
    """Compile an `exclude` or an exception's `match`, which takes every kind and operation unless it names some.

    If it names no kinds, `workloads` says whether its selector tests the labels of a workload's pods.
    """
    if all(getattr(match, field) in (None, LabelSelector()) for field in match.__struct_fields__):
        raise place.error("this would take in every request", "narrow it, or say so with kinds: ['*']")
    for key in ("selector", "namespaceSelector"):
        # All that is left of `matchLabels: {app: }` once a patch has removed the blank.
        selector = dig(place.document.value, (*place.path, key))
        if selector and not any(selector.values()):
            raise place.at(key).error(f'"{key}" names no label', "name one, or remove the selector", key=True)
    kinds = _kinds(match.kinds or ["*/*"], place.at("kinds"), custom, versioned=False)
    operations = frozenset(match.operations or ALL_OPERATIONS)
    by_pod = "Workload" in match.kinds if match.kinds else workloads
    return _filter(match, place, kinds, operations, custom if by_pod else None)


def compile_namespaces(match: Match, place: Place) -> CompiledMatch:
    """Compile only what a match says of the namespace."""
    return _filter(match.of_namespaces(), place, (KindPattern("*", "*", "*"),), ALL_OPERATIONS, None)


def excluding(matched: CompiledMatch, excluded: Sequence[CompiledMatch]) -> CompiledMatch:
    def spared_by(scope: Scope) -> RequestTest:
        selects, applies = memoize(scope.selects, 256), scope.applies
        return lambda request: not selects(request.target) or (applies is not None and not applies(request))

    tests = [matched.scope.applies] if matched.scope.applies else []
    tests += [spared_by(each.scope) for each in excluded]
    reads = matched.reads.union(*(each.reads for each in excluded))
    has_selector = any(each.has_selector for each in (matched, *excluded))
    return CompiledMatch(structs.replace(matched.scope, applies=_all(tests)), reads, has_selector)


def _filter(
    match: Match,
    place: Place,
    kinds: tuple[KindPattern, ...],
    operations: frozenset[str],
    by_pod: CustomWorkloads | None,
) -> CompiledMatch:
    """Compile all of a match but its kinds and operations. `by_pod` is None unless a selector tests pods' labels."""
    tests: list[RequestTest] = []
    reads: set[Path] = set()
    if match.namespaces:
        in_namespaces = compile_globs(match.namespaces)
        tests.append(lambda request: bool(name := namespace_of(request)) and in_namespaces(name))
    if match.names:
        named = compile_globs(match.names)
        tests.append(lambda request: named(name_of(request)))
    if match.selector:
        tests.append(_label_test(_requirements(match.selector, place.at("selector")), by_pod))
        reads |= {("object", "metadata", "labels"), ("pod", "metadata", "labels")}
    if match.namespace_selector:
        tests.append(_namespace_test(_requirements(match.namespace_selector, place.at("namespaceSelector"))))
        reads.add(("namespaceObject", "metadata", "labels"))
    if match.users or match.groups:
        is_user = compile_user_test(match.users or (), match.groups or ())
        tests.append(lambda request: is_user(request.user()))
    return CompiledMatch(Scope(kinds, operations, _all(tests)), frozenset(reads), bool(match.selector))


def _all(tests: Sequence[RequestTest]) -> RequestTest | None:
    """A test that all of `tests` hold. One that is false settles it, even if another is unknown."""
    if len(tests) < 2:
        return tests[0] if tests else None

    def run(request: Request) -> bool:
        doubt = None
        for test in tests:
            try:
                if not test(request):
                    return False
            except UnknownError as unknown:
                doubt = unknown
        if doubt:
            raise doubt
        return True

    return run


def _known(value: JSON) -> JSON:
    if type(value) is Unknown:
        raise UnknownError(format_path(value.path), value.hint)
    return value


def namespace_of(request: Request) -> str:
    if request.partial:
        _known(dig(request.subject, ("metadata", "namespace")))
    return request.namespace


def name_of(request: Request) -> str:
    if request.name and not request.partial:
        return request.name
    name = _known(dig(request.subject, ("metadata", "name"))) or request.name
    return str(name or _known(dig(request.subject, ("metadata", "generateName"))) or "")


def _requirements(selector: LabelSelector, place: Place) -> list[Requirement]:
    for index, each in selector.malformed():
        need = "takes no values" if each.values else "needs values"
        raise place.at("matchExpressions", index, "operator").error(f"{each.operator} {need}")
    return selector.requirements()


def _labels(holder: JSON, requirements: Sequence[Requirement]) -> dict[str, object]:
    return {key: _known(dig(holder, ("metadata", "labels", key))) for key, _, _ in requirements}


def _label_test(requirements: Sequence[Requirement], by_pod: CustomWorkloads | None) -> RequestTest:
    """A test of an object's labels or, with `by_pod`, of its pods', so that a controller and its pods fare alike."""
    selects = compile_selector(requirements)

    def test(request: Request) -> bool:
        holder = request.labelled_object()
        if by_pod is not None and holder is request.subject:
            holder = holder if request.pod is None else request.pod
        elif by_pod is not None:
            parent = structs.replace(request.target, subresource="")
            holder = dig(holder, pod_path_of(parent, by_pod) or ())
        return selects(_labels(holder, requirements))

    return test


def _namespace_test(requirements: Sequence[Requirement]) -> RequestTest:
    selects = compile_selector(requirements)
    by_name = all(key == NAME_LABEL for key, _, _ in requirements)

    def test(request: Request) -> bool:
        if not (name := namespace_of(request)):
            return False
        labels = {} if by_name else _labels(request.namespace_object(), requirements)
        return selects({**labels, NAME_LABEL: name})

    return test
