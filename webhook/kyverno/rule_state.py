"""The state of one rule on one request: what its expressions see, at one depth of `foreach`."""

from __future__ import annotations

from typing import Any

from webhook.base.data import JSON, Object
from webhook.engine.request import Request
from webhook.kyverno.test_values import TestValues


class RuleState:
    __slots__ = ("anchors", "depth", "element", "every", "loaded", "parent", "request", "rule", "slots", "variables")

    #: The values of the variables of the pattern being matched, and whether each of its anchors has found its key.
    slots: list[JSON]
    anchors: dict[str, bool]

    def __init__(self, request: Request, rule: str, every: bool = False) -> None:
        self.request, self.rule = request, rule
        #: Go on after the first violation, and gather evidence of each.
        self.every = every
        self.depth = 0
        self.parent: RuleState | None = None
        #: What patterns apply to in place of the resource.
        self.element: Object | None = None
        #: The context entries of this depth that have been read.
        self.loaded: dict[Any, JSON] = {}
        self.variables: Object | None = None

    def root(self) -> Object:
        """The document of an expression, without the names that are loaded on demand. Never changed."""
        if self.variables is None:
            lookups = self.request.lookups
            tested = type(lookups) is TestValues
            self.variables = lookups.variables_for(self.rule) if tested else {"request": self.request.admission()}  # type: ignore[attr-defined]
        return self.variables

    def enter(self, element: JSON, index: int, scoped: bool) -> RuleState:
        inner = RuleState(self.request, self.rule, self.every)
        inner.depth, inner.parent, inner.element = self.depth + 1, self, element if scoped else self.element
        inner.variables = names = self.root().copy()
        names["element"] = names[f"element{self.depth}"] = element
        names["elementIndex"] = names[f"elementIndex{self.depth}"] = index
        if type(lookups := self.request.lookups) is TestValues:
            # A rule's values are applied again to each element, and can change it.
            inner.variables = lookups.with_rule_values(names, self.rule)
            inner.element = inner.variables["element"] if scoped else self.element
        return inner

    def at_depth(self, depth: int) -> RuleState:
        frame = self
        while frame.parent is not None and frame.depth > depth:
            frame = frame.parent
        return frame
