"""The state of one rule on one request: what its expressions see, at one depth of `foreach`."""

from __future__ import annotations

from typing import Any

from webhook.base.data import JSON, Object
from webhook.engine.request import Request
from webhook.kyverno.host import Host


class RuleState:
    __slots__ = (
        "anchors",
        "compared",
        "depth",
        "element",
        "goes_on",
        "host",
        "loaded",
        "parent",
        "request",
        "rule",
        "slots",
        "variables",
    )

    #: While a pattern is matched: the values of its variables, whether each of its anchors has found its key, and
    #: whether matching goes on after a mismatch.
    slots: list[JSON]
    anchors: dict[str, bool]
    goes_on: bool

    def __init__(self, request: Request, rule: str, host: Host, compared: bool) -> None:
        self.request, self.rule, self.host = request, rule, host
        #: The update rule may excuse the violations, so each must list its `faults`.
        self.compared = compared
        self.depth = 0
        self.parent: RuleState | None = None
        #: The `foreach` element that patterns match in place of the resource.
        self.element: Object | None = None
        #: The context entries of this depth that have been loaded.
        self.loaded: dict[Any, JSON] = {}
        self.variables: Object | None = None

    def root(self) -> Object:
        """The variables that expressions see, without those that are loaded on demand. Callers must not change it."""
        if self.variables is None:
            self.variables = self.host.variables(self.request, self.rule)
        return self.variables

    def enter(self, element: JSON, index: int, scoped: bool) -> RuleState:
        """The state for one element of a `foreach`. With `scoped`, patterns match the element."""
        names = self.root().copy()
        names["element"] = names[f"element{self.depth}"] = element
        names["elementIndex"] = names[f"elementIndex{self.depth}"] = index
        inner = RuleState(self.request, self.rule, self.host, self.compared)
        inner.depth, inner.parent = self.depth + 1, self
        inner.variables = names = self.host.element_variables(self.request, self.rule, names)
        inner.element = names["element"] if scoped else self.element
        return inner

    def at_depth(self, depth: int) -> RuleState:
        """The enclosing state with this many loops around it."""
        state = self
        while state.parent is not None and state.depth > depth:
            state = state.parent
        return state
