"""The built-in kinds and their API versions, and what can be told of any kind or version from its name."""

import re
from collections.abc import Iterable
from typing import Final

from webhook.kube.schema.table import KINDS

#: Whether each built-in (group, kind) is namespaced.
NAMESPACED: Final = {key: each.namespaced for key, each in KINDS.items()}
#: The group of each built-in kind. `Event` is the core one.
GROUP_OF: Final = {kind: group for group, kind in sorted(KINDS, reverse=True)}
#: The kind of each built-in (group, resource).
KIND_OF: Final = {(each.group, each.resource): each.kind for each in KINDS.values()}
#: Where `kubectl apply` keeps a copy of what was written, in an object of any kind.
LAST_APPLIED: Final = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
VERSION: Final = re.compile(r"v(\d+)(?:(alpha|beta)(\d+))?")
AUTOSCALER: Final = ("autoscaling", "HorizontalPodAutoscaler")
#: These two API groups serve the same stored Events, each as v1.
EVENT_GROUPS: Final = ("", "events.k8s.io")

#: Besides autoscalers, these groups and kinds have had an alpha or a beta version beside another since Kubernetes 1.28.
_YOUNG_GROUPS: Final = ("admissionregistration.k8s.io", "flowcontrol.apiserver.k8s.io", "resource.k8s.io")
_YOUNG_KINDS: Final = (
    *("ClusterTrustBundle", "IPAddress", "LeaseCandidate", "PodCertificateRequest", "ServiceCIDR"),
    *("StorageVersionMigration", "VolumeAttributesClass"),
)
#: The built-in kinds, as (group, kind), that every supported cluster serves in one version.
SINGLE_VERSION: Final = frozenset(
    (group, kind)
    for group, kind in NAMESPACED
    if (group, kind) != AUTOSCALER and group not in _YOUNG_GROUPS and kind not in _YOUNG_KINDS
)


def plural(kind: str) -> str:
    """The resource name of a built-in kind, and by convention of a custom one."""
    if kind in GROUP_OF:
        return KINDS[GROUP_OF[kind], kind].resource
    name = kind.lower()
    if name.endswith(("s", "x", "ch", "sh")):
        return name + "es"
    return name[:-1] + "ies" if name.endswith("y") and name[-2:-1] not in "aeiou" else name + "s"


def groups_of(group: str, resource: str) -> tuple[str, ...]:
    """The API groups through which a resource's objects can be written."""
    return EVENT_GROUPS if resource == "events" and group in EVENT_GROUPS else (group,)


def stored_group(group: str, kind: str) -> str:
    """The group that stands for all those through which a kind's objects can be written."""
    return EVENT_GROUPS[0] if kind == "Event" and group in EVENT_GROUPS else group


def split_api_version(api_version: str) -> tuple[str, str]:
    """The group and the version."""
    group, _, version = api_version.rpartition("/")
    return group, version


def join_api_version(group: str, version: str) -> str:
    return f"{group}/{version}" if group else version


def preferred_version(names: Iterable[str]) -> str:
    """The version that discovery lists first: stable before beta before alpha, then the highest. Empty for none."""

    def rank(name: str) -> tuple[int, int, int, str]:
        parts = VERSION.fullmatch(name)
        if not parts:
            return 3, 0, 0, name
        return (None, "beta", "alpha").index(parts[2]), -int(parts[1]), -int(parts[3] or 0), name

    return min(names, key=rank, default="")
