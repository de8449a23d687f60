"""API versions: how they rank, and which kinds a cluster may serve in more than one."""

import re
from collections.abc import Iterable
from typing import Final

from webhook.kube.kinds import NAMESPACED

VERSION: Final = re.compile(r"v(\d+)(?:(alpha|beta)(\d+))?")
AUTOSCALER: Final = ("autoscaling", "HorizontalPodAutoscaler")

#: Besides autoscalers, these groups and kinds have had an alpha or a beta version beside another since Kubernetes 1.28.
_YOUNG_GROUPS: Final = ("admissionregistration.k8s.io", "flowcontrol.apiserver.k8s.io", "resource.k8s.io")
_YOUNG_KINDS: Final = ("ClusterTrustBundle", "IPAddress", "LeaseCandidate", "ServiceCIDR", "VolumeAttributesClass")
#: The built-in kinds, as (group, kind), that every supported cluster serves in one version.
SINGLE_VERSION: Final = frozenset(
    (group, kind)
    for group, kind in NAMESPACED
    if (group, kind) != AUTOSCALER and group not in _YOUNG_GROUPS and kind not in _YOUNG_KINDS
)


def preferred_version(names: Iterable[str]) -> str:
    """The version that discovery lists first: stable before beta before alpha, then the highest. Empty for none."""

    def rank(name: str) -> tuple[int, int, int, str]:
        parts = VERSION.fullmatch(name)
        if not parts:
            return 3, 0, 0, name
        return (None, "beta", "alpha").index(parts[2]), -int(parts[1]), -int(parts[3] or 0), name

    return min(names, key=rank, default="")
