"""The state of one rule on one request: what its expressions see, at one depth of `foreach`."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from webhook.base.data import JSON, Object
from webhook.engine.request import Request
from webhook.kyverno.host import Host


class RuleState(Struct, eq=False):
    request: Request
    rule: str
    host: Host
    #: The update rule may excuse the violations, so each must list its `faults`.
    compared: bool
    depth: int = 0
    parent: RuleState | None = None
    #: The `foreach` element that patterns match in place of the resource.
    element: Object | None = None
    variables: Object | None = None
    #: The context entries of this depth that have been loaded.
    loaded: dict[Any, JSON] = {}
    #: A state runs one body. If that is a pattern: the values of its variables, whether each of its anchors
    #: has found its key, and whether matching goes on after a mismatch.
    slots: list[JSON] = []
    anchors: dict[str, bool] = {}
    goes_on: bool = True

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
        names = self.host.element_variables(self.request, self.rule, names)
        matched = names["element"] if scoped else self.element
        return RuleState(self.request, self.rule, self.host, self.compared, self.depth + 1, self, matched, names)

    def at_depth(self, depth: int) -> RuleState:
        """The enclosing state with this many loops around it."""
        state = self
        while state.parent is not None and state.depth > depth:
            state = state.parent
        return state
