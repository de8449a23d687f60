"""Which top-level workload an object belongs to, and whether it is only history."""

from collections.abc import Container
from typing import Final, TypeAlias

from msgspec import Struct

from webhook.audit.model import Workload
from webhook.base.data import EACH_ITEM, Object, Path, dig
from webhook.engine.target import Target
from webhook.manifests.simulate.filling import text_of

#: An API group, a kind, a namespace and a name.
Key: TypeAlias = tuple[str, str, str, str]

#: The kinds that stand between a top-level workload and its pods.
BETWEEN: Final = frozenset({("apps", "ReplicaSet"), ("batch", "Job"), ("", "ReplicationController")})
#: The kinds whose findings are reported under their controller.
DEPENDENTS: Final = BETWEEN | {("", "Pod")}
#: What this module reads of a dependent.
READS: Final[frozenset[Path]] = frozenset(
    {
        ("metadata", "ownerReferences"),
        ("metadata", "deletionTimestamp"),
        ("spec", "replicas"),
        ("status", "phase"),
        ("status", "conditions", EACH_ITEM, "type"),
        ("status", "conditions", EACH_ITEM, "status"),
    }
)
_MAKERS: Final = {("apps", "ReplicaSet"): ("apps", "Deployment"), ("batch", "Job"): ("batch", "CronJob")}


class Owner(Struct, frozen=True, gc=False):
    """An object as an owner reference names it."""

    key: Key
    api_version: str
    uid: str


def controller_of(metadata: Object, namespace: str) -> Owner | None:
    references = metadata.get("ownerReferences")
    for reference in references if type(references) is list else ():
        if type(reference) is dict and reference.get("controller") is True:
            api_version, kind, name, uid = map(text_of, map(reference.get, ("apiVersion", "kind", "name", "uid")))
            # A static pod names its Node, which is no workload.
            if api_version and kind and name and (api_version, kind) != ("v1", "Node"):
                return Owner((api_version.rpartition("/")[0], kind, namespace, name), api_version, uid)
    return None


def is_history(kind: str, obj: Object) -> bool:
    """Whether a dependent runs nothing any more: it is scaled to zero, has finished, or is being deleted."""
    if dig(obj, ("metadata", "deletionTimestamp")):
        return True
    if kind == "Pod":
        return dig(obj, ("status", "phase")) in ("Succeeded", "Failed")
    if kind == "Job":
        conditions = dig(obj, ("status", "conditions"))
        return type(conditions) is list and any(
            dig(each, ("type",)) in ("Complete", "Failed") and each.get("status") == "True" for each in conditions
        )
    return bool(dig(obj, ("spec", "replicas")) == 0)


def is_custom_workload(workload: Workload) -> bool:
    """Whether a workload is of a custom kind whose pod template a policy has named."""
    target = Target.of(workload.resource.api_version, workload.resource.kind)
    return any(kind.matches(target) for finding in workload.findings for kind, _ in finding.compiled_rule.pod_paths)


def top_of(owner: Owner, parents: dict[Key, Owner], tops: Container[Key]) -> Owner:
    """The top-level workload above `owner`, found through `parents`. `tops` are the top-level objects seen."""
    for _ in range(4):  # References can be written to form a circle.
        if (parent := parents.get(owner.key)) is None:
            break
        owner = parent
    group, kind, namespace, name = owner.key
    if (maker := _MAKERS.get((group, kind))) and owner.key not in tops:
        # A dump of Deployments and Pods lacks the link between them, but the ReplicaSet's name tells.
        guess = (*maker, namespace, name.rpartition("-")[0])
        if guess in tops:
            return Owner(guess, "", "")
    return owner
