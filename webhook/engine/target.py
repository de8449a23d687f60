"""What a request is aimed at, and the patterns by which rules select that."""

from typing import Final, Literal, Self, TypeAlias, get_args

from msgspec import Struct

from webhook.kube.glob import glob_match, globs_meet, has_wildcard
from webhook.kube.kinds import SINGLE_VERSION, join_api_version, plural, split_api_version

Operation: TypeAlias = Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
ALL_OPERATIONS: Final = frozenset(get_args(Operation))
#: As the version of a `KindPattern`: the one that the cluster prefers.
PREFERRED: Final = ""


class Target(Struct, frozen=True, cache_hash=True):
    """What a request does, and to which kind. Rules are indexed by it."""

    operation: str
    group: str
    version: str
    #: For a subresource, the parent's kind: `Pod` for `pods/exec`. Empty if only `resource` tells.
    kind: str
    resource: str
    subresource: str = ""
    #: The version in which the cluster prefers to serve the kind. Empty where that is not known.
    preferred: str = ""

    @property
    def api_version(self) -> str:
        return join_api_version(self.group, self.version)

    @property
    def is_namespace(self) -> bool:
        return self.kind == "Namespace" and not self.group

    @classmethod
    def of(cls, api_version: str, kind: str, operation: str = "CREATE", subresource: str = "") -> Self:
        return cls(operation, *split_api_version(api_version), kind, plural(kind), subresource)


class KindPattern(Struct, frozen=True):
    """Selects kinds. Each part is exact or a glob. A subresource of `*` takes in the resource itself too."""

    group: str
    kind: str
    subresource: str = ""
    #: The version in which a rule reads the object: an exact one, `PREFERRED`, or `*` for whichever was sent.
    version: str = "*"

    @property
    def converts(self) -> bool:
        """Whether it takes an object sent in any version, and reads it in its own.

        Otherwise the version only narrows the match, as in Kyverno's `v1/Service`, which may be of any group.
        """
        if self.version == PREFERRED:
            return True
        exact = not has_wildcard(self.group + self.kind + self.version)
        return exact and (self.group, self.kind) not in SINGLE_VERSION

    def matches(self, target: Target) -> bool:
        if target.kind:
            named = _fits(self.kind, target.kind)
        else:
            named = _fits(self.kind if self.kind == "*" else plural(self.kind), target.resource)
        return (
            named
            and _fits(self.group, target.group)
            and _fits(self.subresource, target.subresource)
            and (self.converts or _fits(self.version, target.version))
        )

    def shared_with(self, other: "KindPattern") -> "KindPattern | None":
        """A pattern for all the kinds that both patterns match, in any version. None if they have none in common."""
        pairs = (self.group, other.group), (self.kind, other.kind), (self.subresource, other.subresource)
        if not all(globs_meet(*pair) for pair in pairs):
            return None
        return KindPattern(*(theirs if has_wildcard(mine) else mine for mine, theirs in pairs))


def _fits(pattern: str, text: str) -> bool:
    return pattern in ("*", text) or (has_wildcard(pattern) and glob_match(pattern, text))
