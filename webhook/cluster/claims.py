"""The format of the ConfigMap `NAME-replicas`, in which each replica claims what it needs of the webhook configuration.

Other releases read it too, so fields may be added but not changed.
"""

from collections.abc import Iterable
from typing import Final, Self

import msgspec
from msgspec import Struct

from webhook.base.data import Object

#: What follows the name of the webhook configuration in that of the ConfigMap.
CLAIMS: Final = "-replicas"
#: As the version of a `Want` that stands by for a kind whose CRD may come later. It is registered as `*`.
UNDISCOVERED: Final = ""
#: The match condition of the entry whose wildcard sends only the kinds that are not installed yet.
AWAITED_KINDS: Final = "admit.dev/awaited-kinds"
MAX_FAULTS: Final = 50


class Want(Struct, frozen=True, order=True, array_like=True):
    """Requests that a replica wants the API server to send. The group, resource, subresource and version may be `*`."""

    group: str
    resource: str
    subresource: str
    operation: str
    version: str = "*"
    #: Only the writes that change the labels, or only those that change the annotation with this key.
    labels_only: bool = False
    annotation: str = ""
    #: Only the objects of this kind, whose group and resource are not known yet.
    kind: str = ""
    #: A prefix and `*`. Only the writes that change an annotation with such a key, other than the cluster's own.
    annotation_glob: str = ""

    @property
    def narrowed(self) -> bool:
        """Whether it has a field that some releases do not know, so that they would take it for a far wider want."""
        return bool(self.kind or self.annotation_glob)

    @property
    def conditional(self) -> bool:
        return self.labels_only or bool(self.annotation) or self.narrowed

    @property
    def path(self) -> str:
        """The resource and any subresource, as a webhook rule writes them."""
        return f"{self.resource}/{self.subresource}" if self.subresource else self.resource

    @property
    def pinned(self) -> bool:
        return self.version not in ("*", UNDISCOVERED)

    def covers(self, group: str, resource: str) -> bool:
        return self.group in ("*", group) and self.resource in ("*", resource)

    def __str__(self) -> str:
        return f"{self.path}.{self.group}" if self.group else self.path


class Claim(Struct):
    """What one replica needs of the webhook configuration."""

    #: Each a group, a resource with any subresource, and an operation. None until the replica can answer reviews.
    rules: list[tuple[str, str, str]] | None = None
    #: The CAs that the caBundle must hold, as PEM.
    authorities: str = ""
    #: The number of the replica's latest heartbeat.
    beat: int = 0
    #: The digest of the replica's `Setup`. Empty until that is loaded, and None from a release that records none.
    policies: str | None = None
    #: `rules` with their versions, and the writes that change labels. None from a release that knows only `rules`.
    wants: list[Want] | None = None
    #: The time of that heartbeat, and when the certificate being served expires, in seconds since 1970. 0 if not known.
    written: int = 0
    expires: int = 0
    #: By name, why a policy that has loaded cannot do all its work. Only the first `MAX_FAULTS` are listed.
    faults: dict[str, str] = {}
    #: What it wants the mutating webhook to send. None if it does not serve that.
    mutating: list[Want] | None = None
    #: The writes that change annotations, which `wants` leaves out. None from a release that knows nothing of them.
    annotations: list[Want] | None = None
    #: The wants that are `narrowed`, which the lists above leave out. None from a release that knows nothing of them.
    narrowed: list[Want] | None = None
    narrowed_mutating: list[Want] = []

    @classmethod
    def of(cls, wanted: Iterable[Want] | None, authorities: str = "", policies: str = "") -> Self:
        listed = sorted(wanted or ())
        rules = sorted({(want.group, want.path, want.operation) for want in listed if not want.conditional})
        claim = cls(None if wanted is None else rules, authorities, policies=policies)
        claim.wants = [want for want in listed if not want.annotation and not want.narrowed]
        claim.annotations = [want for want in listed if want.annotation]
        claim.narrowed = [want for want in listed if want.narrowed]
        return claim

    def add_mutating(self, wanted: Iterable[Want]) -> None:
        """State that the replica serves the mutating webhook, and what it wants that to send."""
        listed = sorted(wanted)
        self.mutating = [want for want in listed if not want.narrowed]
        self.narrowed_mutating = [want for want in listed if want.narrowed]

    @classmethod
    def read(cls, text: str) -> Self:
        """A damaged claim is read as one that asks for nothing."""
        try:
            return msgspec.json.decode(text, type=cls)
        except ValueError:
            return cls(wants=[], mutating=[], annotations=[], narrowed=[])


def announced(claims: Object | None) -> set[str | None]:
    """The digests of the running replicas' setups, with None for a replica that is too old to record its own."""
    return {Claim.read(text).policies for text in (claims or {}).get("data", {}).values()} - {""}
