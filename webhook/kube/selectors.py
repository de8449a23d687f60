"""The tests of labels and users that both policy formats and audit share."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Final, Literal, TypeAlias

from msgspec import Meta, Struct

from webhook.base.data import JSON, Object, Path, children, dig
from webhook.kube.glob import compile_globs

#: The API server sets this label of every Namespace to its name, so a test of it needs no look-up.
NAME_LABEL: Final = "kubernetes.io/metadata.name"

#: A key, an operator (`In`, `NotIn`, `Exists` or `DoesNotExist`) and its values.
Requirement: TypeAlias = tuple[str, str, Iterable[str]]
_TERM: Final = r"\s*(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([^()]*)\))?\s*(?:,|$)"
_OPERATORS: Final = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}


class LabelRequirement(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    key: Annotated[str, Meta(min_length=1)]
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = []


class LabelSelector(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True, rename="camel"):
    """A Kubernetes label selector."""

    match_labels: dict[str, str] = {}
    match_expressions: list[LabelRequirement] = []

    def requirements(self) -> list[Requirement]:
        """`matchLabels` and `matchExpressions` in one list, for `compile_selector`."""
        return [
            *((key, "In", [value]) for key, value in self.match_labels.items()),
            *((each.key, each.operator, each.values) for each in self.match_expressions),
        ]

    def malformed(self) -> list[tuple[int, LabelRequirement]]:
        """Each expression, with its index, whose operator needs values and has none, or takes none and has some."""
        expressions = enumerate(self.match_expressions)
        return [(index, each) for index, each in expressions if bool(each.values) != (each.operator in ("In", "NotIn"))]


def parse_selector(text: str) -> list[Requirement]:
    """The terms of a selector such as `tier=web,env in (a, b),!canary`. Raises `ValueError`."""
    requirements: list[Requirement] = []
    at = 0
    while at < len(text):
        if not (term := re.compile(_TERM).match(text, at)):
            raise ValueError("unable to parse the label selector")
        negated, key, sign, value, word, values = term.groups()
        operator = _OPERATORS.get(sign or word) or ("DoesNotExist" if negated else "Exists")
        listed = [value] if sign else [item.strip() for item in values.split(",")] if word else []
        requirements.append((key, operator, listed))
        at = term.end()
    return requirements


def compile_selector(requirements: Iterable[Requirement]) -> Callable[[Mapping[str, object]], bool]:
    """A test of labels. With no requirements, all labels pass."""
    tests = [
        (key, tuple(values) if operator in ("In", "NotIn") else None, operator in ("In", "Exists"))
        for key, operator, values in requirements
    ]

    def selects(labels: Mapping[str, object]) -> bool:
        for key, values, wanted in tests:
            label = labels.get(key)
            if (label is not None and (values is None or label in values)) != wanted:
                return False
        return True

    return selects


def unselected_labels(workload: JSON, pod_path: Path) -> Iterator[str]:
    """The labels by which a controller's selector misses its own pod template. An unknown label equals no value."""
    selector, labels = dig(workload, (*pod_path[:-1], "selector")), dig(workload, (*pod_path, "metadata", "labels"))
    # The selector of a ReplicationController is a plain map.
    for key, value in children(dig(selector, ("matchLabels",)) or selector):
        if type(value) is str and dig(labels, (key,)) != value:
            yield str(key)
    for _, each in children(dig(selector, ("matchExpressions",))):
        name, operator, values = (dig(each, (field,)) for field in ("key", "operator", "values"))
        selects = compile_selector([(name, operator, values if type(values) is list else ())])
        if type(name) is str and not selects({name: dig(labels, (name,))}):
            yield name


def compile_user_test(users: Iterable[str], groups: Iterable[str]) -> Callable[[Object], bool]:
    """A test of a request's `userInfo`: its name matches a glob of `users`, or one of its groups a glob of `groups`."""
    is_user, is_group = compile_globs(users), compile_globs(groups)
    return lambda user: is_user(user.get("username") or "") or any(map(is_group, user.get("groups") or ()))
