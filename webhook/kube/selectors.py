"""Label selectors."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

#: A key, an operator (`In`, `NotIn`, `Exists` or `DoesNotExist`) and its values.
Requirement: TypeAlias = tuple[str, str, Iterable[str]]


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
