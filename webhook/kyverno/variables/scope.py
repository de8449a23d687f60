"""What is in scope at one place in a rule while it is compiled, and what the whole rule turns out to need."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Final, TypeAlias

from msgspec import Struct, field, structs

from webhook.base.data import Object, Path
from webhook.documents.place import Place
from webhook.engine.lookups import Source
from webhook.engine.request import Request
from webhook.kyverno.errors import Unavailable
from webhook.kyverno.host import Host
from webhook.kyverno.variables.images import images_of
from webhook.kyverno.variables.rule_state import RuleState
from webhook.kyverno.variables.scalars import merged
from webhook.kyverno.variables.users import BINDINGS, roles_of, service_account

#: Adds a name to the document of an expression that is about to run. The document is the expression's own copy.
Loader: TypeAlias = Callable[[RuleState, Object], None]

_USER: Final = re.compile(r"(?<![.\w])(?:request\.(?:userInfo|roles|clusterRoles)|serviceAccountName(?:space)?)\b")
_ROLES: Final = re.compile(r"\b(?:roles|clusterRoles)\b")


class LazyName(Struct, frozen=True):
    """A name that is loaded only if an expression's text mentions it."""

    name: str
    load: Loader
    reads: frozenset[Path] = frozenset()
    #: Its value is written in the policy, so it may supply any part of an expression.
    constant: bool = False

    def is_in(self, text: str) -> bool:
        start = text.find(self.name)
        while start >= 0:
            before, after = text[start - 1 : start], text[start + len(self.name) : start + len(self.name) + 1]
            if not (before.isalnum() or before == "." or after.isalnum() or after == "_"):
                return True
            start = text.find(self.name, start + 1)
        return False


class RuleNeeds(Struct):
    """What a rule reads and depends on, gathered while its parts are compiled."""

    #: Paths into the variables, such as `request.object.spec`.
    reads: set[Path] = field(default_factory=set)
    #: Further paths, already in the form of `Rule.reads`.
    of_object: set[Path] = field(default_factory=set)
    sources: set[Source] = field(default_factory=set)
    confidential: bool = False
    has_selector: bool = False
    #: Variables may supply the keys of a pattern, so the path of a mismatch may hold data.
    computed_paths: bool = False
    asks_for_user: bool = False
    #: The first use of the user that Kyverno would refuse in a background policy.
    user: Place | None = None

    def hides_paths(self, request: Request) -> bool:
        """Whether the keys in the path of a mismatch could have come from a Secret."""
        return self.computed_paths and (self.confidential or request.target.kind == "Secret")


def _load_images(state: RuleState, root: Object) -> None:
    request = state.request
    if "kyverno images" not in request.memo:
        try:
            found = images_of(request)
        except ValueError as error:
            raise Unavailable(f"failed to read the images: {error}") from None
        request.memo["kyverno images"] = found
    if found := request.memo["kyverno images"]:
        root["images"] = merged(root.get("images"), found)


def _load_user(state: RuleState, root: Object) -> None:
    if state.host.looks_up:
        root.update(service_account(state.request.user().get("username", "")))


def _load_roles(state: RuleState, root: Object) -> None:
    if state.host.looks_up:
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

    def with_name(self, name: LazyName) -> NameScope:
        return structs.replace(self, names=(*self.names, name))

    def deeper(self) -> NameScope:
        return structs.replace(self, depth=self.depth + 1)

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
