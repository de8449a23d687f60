"""What a rule's expressions can see: the names in scope while it is compiled, and their values while it runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any, Final, TypeAlias

from msgspec import Struct

from webhook.base.data import EACH_ITEM, JSON, Object, Path, Wildcard
from webhook.documents.place import Place
from webhook.engine.lookups import Source
from webhook.engine.request import Request
from webhook.engine.rule import EVERYTHING
from webhook.engine.target import KindPattern
from webhook.expr.reads import Origins
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.kyverno.host import Host
from webhook.kyverno.variables.images import images_of, pod_paths_for
from webhook.kyverno.variables.scalars import merged
from webhook.kyverno.variables.users import BINDINGS, roles_of, service_account

_USER: Final = re.compile(r"(?<![.\w])(?:request\.(?:userInfo|roles|clusterRoles)|serviceAccountName(?:space)?)\b")
_ROLES: Final = re.compile(r"\b(?:roles|clusterRoles)\b")


class RuleState(Struct, eq=False):
    """One rule on one request, at one depth of `foreach`."""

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
    #: Outside the loops of a mutate rule: the request before any rule of the policy changed its object.
    policy_input: Request | None = None
    #: An error on one item of a list makes only that item null. See `second_look`.
    drops_faulty_items: bool = False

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
        inner = RuleState(self.request, self.rule, self.host, self.compared, self.depth + 1, self, matched, names)
        inner.drops_faulty_items = self.drops_faulty_items
        return inner

    def at_depth(self, depth: int) -> RuleState:
        """The enclosing state with this many loops around it."""
        state = self
        while state.parent is not None and state.depth > depth:
            state = state.parent
        return state


#: Adds a name to the document of an expression that is about to run. The document is the expression's own copy.
Loader: TypeAlias = Callable[[RuleState, Object], None]
#: Whose text the element of each enclosing `foreach` holds, outermost first. See `provenance`.
Elements: TypeAlias = tuple[Origins, ...]


class LazyName(Struct, frozen=True):
    """A name that is loaded only if an expression's text mentions it."""

    name: str
    load: Loader
    reads: frozenset[Path] = frozenset()
    #: Its value is written in the policy, so it may supply any part of an expression.
    constant: bool = False
    #: Whose text it holds, where it is used within these loops. None if it can hold no pattern.
    origins: Callable[[Elements], Origins] | None = None

    def is_in(self, text: str) -> bool:
        return self.name in text and bool(re.search(rf"(?<![^\W_])(?<!\.){re.escape(self.name)}(?!\w)", text))


class RuleNeeds(Struct):
    """What a rule reads and depends on, gathered while its parts are compiled."""

    #: Paths into the variables, such as `request.object.spec`.
    reads: set[Path] = set()
    #: Further paths, already in the form of `Rule.reads`.
    of_object: set[Path] = set()
    sources: set[Source] = set()
    confidential: bool = False
    calls_api: bool = False
    asks_registries: bool = False
    has_selector: bool = False
    #: An error in an expression can come from one item of a list.
    items_may_raise: bool = False
    #: Variables may supply the keys of a pattern, so the path of a mismatch may hold data.
    computed_paths: bool = False
    asks_for_user: bool = False
    #: The first use of the user that Kyverno would refuse in a background policy.
    user: Place | None = None

    def hides_paths(self, request: Request) -> bool:
        """Whether the keys in the path of a mismatch could have come from a Secret."""
        return self.computed_paths and (self.confidential or request.target.kind == "Secret")

    def reads_change(self) -> bool:
        """Whether the rule's expressions can tell an update from a creation."""
        changing = {("request", key) for key in ("oldObject", "operation", "subResource")}
        return any(reads_whole_request(path) or path[:2] in changing for path in self.reads)

    def object_reads(self, kinds: Iterable[KindPattern]) -> frozenset[Path]:
        """The `Rule.reads` of the rule, which is for these kinds."""
        paths = set(self.of_object)
        for path in self.reads:
            if reads_whole_request(path):
                return EVERYTHING
            if path[0] == "images":
                paths |= {
                    ("pod", "spec", name, EACH_ITEM, key) for name in CONTAINER_LISTS for key in ("name", "image")
                }
            elif path[0] == "request" and path[1] in ("object", "oldObject"):
                paths.add(("object", *path[2:]))
            elif path[0] == "request" and path[1] in ("name", "namespace"):
                paths.add(("object", "metadata", path[1]))
        # The engine knows no pod in a Deployment of another API group.
        in_pod = [path[1:] for path in paths if path[0] == "pod"]
        return frozenset(paths).union(("object", *start, *path) for start in pod_paths_for(kinds) for path in in_pod)


def reads_whole_request(path: Path) -> bool:
    """Whether a path from the top of the variables stops short of, or has a wildcard for, `request.object`."""
    if not path or type(path[0]) is Wildcard:
        return True
    return path[0] == "request" and (len(path) == 1 or type(path[1]) is Wildcard)


def _load_images(state: RuleState, root: Object) -> None:
    request = state.at_depth(0).policy_input or state.request
    memo = request.memo
    if "kyverno images" not in memo:
        memo["kyverno images"] = images_of(request)
    if found := memo["kyverno images"]:
        root["images"] = merged(root.get("images"), found)


def _load_user(state: RuleState, root: Object) -> None:
    if state.host.is_webhook:
        root.update(service_account(state.request.user().get("username", "")))


def _load_roles(state: RuleState, root: Object) -> None:
    if state.host.is_webhook:
        root["request"] = {**root["request"], **{key: names for key, names in roles_of(state.request).items() if names}}


class NameScope(Struct):
    """The names that an expression may use at one place in a rule."""

    needs: RuleNeeds
    host: Host
    #: For a namespaced Policy, the only namespace that it may read from.
    namespace: str = ""
    #: The names of all the rule's context entries, or None if any variable is allowed.
    declared: frozenset[str] | None = None
    depth: int = 0
    names: tuple[LazyName, ...] = (LazyName("images", _load_images, frozenset({("images",)})),)
    elements: Elements = ()
    #: False in a mutate rule, where no outcome of a condition is the stricter one.
    judges: bool = True

    def mentioned(self, text: str, place: Place | None = None) -> list[LazyName]:
        """The names to load for an expression, in the order of declaration. `place` is given if it is in braces."""
        names = [name for name in self.names if name.is_in(text)]
        if _USER.search(text):
            self.needs.asks_for_user, self.needs.user = True, self.needs.user or place
            if _ROLES.search(text):
                self.needs.sources.update(BINDINGS)
                names.insert(0, LazyName("request", _load_roles))
            names.insert(0, LazyName("serviceAccountName", _load_user))
        return names
