"""Which resources a cluster serves, and where."""

from collections.abc import Iterable
from typing import Final

from msgspec import Struct

from webhook.base.data import Object
from webhook.kube.kinds import join_api_version


class Resource(Struct, frozen=True):
    """One version of a resource of the Kubernetes API."""

    group: str
    version: str
    kind: str
    #: As in URLs and RBAC rules: `deployments`.
    name: str
    namespaced: bool = False
    verbs: tuple[str, ...] = ()
    subresources: tuple[str, ...] = ()

    @property
    def api_version(self) -> str:
        return join_api_version(self.group, self.version)

    def path(self, namespace: str = "", name: str = "") -> str:
        """The URL path of the collection, across namespaces or in one, or of one object. Names are not escaped."""
        root = "/apis" if self.group else "/api"
        scope = f"/namespaces/{namespace}" if namespace and self.namespaced else ""
        return f"{root}/{self.api_version}{scope}/{self.name}" + (f"/{name}" if name else "")

    def __str__(self) -> str:
        return f"{self.name}.{self.group}" if self.group else self.name


NAMESPACES: Final = Resource("", "v1", "Namespace", "namespaces")
CONFIG_MAPS: Final = Resource("", "v1", "ConfigMap", "configmaps", namespaced=True)
SECRETS: Final = Resource("", "v1", "Secret", "secrets", namespaced=True)
WEBHOOK_CONFIGURATIONS: Final = Resource(
    "admissionregistration.k8s.io", "v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"
)
MUTATING_CONFIGURATIONS: Final = Resource(
    "admissionregistration.k8s.io", "v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"
)


class Discovery(Struct, frozen=True):
    #: Each resource once, in the most preferred version that serves it.
    resources: list[Resource]
    #: Each resource in every version.
    versions: list[Resource]
    #: The `group/version` of each aggregated API that does not answer. What it serves is not known for sure.
    unavailable: list[str]

    def find(self, group: str, kind: str, version: str = "") -> Resource | None:
        fitting = (r for r in self.versions if r.kind == kind and r.group == group and version in ("", r.version))
        return next(fitting, None)


def no_such_kind(group: str, kind: str) -> str:
    return f'the cluster has no kind {kind} in the API group "{group}"'


def read_discovery(groups: Iterable[Object]) -> Discovery:
    """Read the items of APIGroupDiscoveryLists, which give each group's versions in order of preference."""
    versions, unavailable = [], []
    for group in groups:
        name = group.get("metadata", {}).get("name", "")
        for version in group.get("versions") or ():
            if version.get("freshness") == "Stale":
                unavailable.append(f"{name}/{version['version']}")
            versions += [
                Resource(
                    name,
                    version["version"],
                    (entry.get("responseKind") or {}).get("kind", ""),
                    entry["resource"],
                    entry.get("scope") == "Namespaced",
                    tuple(entry.get("verbs") or ()),
                    tuple(sub["subresource"] for sub in entry.get("subresources") or ()),
                )
                for entry in version.get("resources") or ()
            ]
    preferred: dict[tuple[str, str], Resource] = {}
    for resource in versions:
        preferred.setdefault((resource.group, resource.name), resource)
    return Discovery(list(preferred.values()), versions, unavailable)
