"""The images of each workload, by which the HTML report finds it whatever its findings are about."""

import sys
from collections.abc import Sequence
from typing import Final

from webhook.audit.model import Workload
from webhook.audit.scan.owners import Key, Owner, top_of
from webhook.base.data import EACH_ITEM, JSON, Path, dig
from webhook.kube.workloads import CONTAINER_LISTS

#: What this module reads of a pod or a pod template.
READS: Final[frozenset[Path]] = frozenset(("spec", key, EACH_ITEM, "image") for key in CONTAINER_LISTS)


class Images:
    """Gathers images in any order, by the controller of the object that has them or else by that object."""

    def __init__(self) -> None:
        self._by_owner: dict[Owner, dict[str, None]] = {}

    def observe(self, owner: Owner, pod: JSON) -> None:
        images = self._by_owner.setdefault(owner, {})
        for key in CONTAINER_LISTS:
            containers = dig(pod, ("spec", key))
            for container in containers if type(containers) is list else ():
                if type(image := dig(container, ("image",))) is str and image:
                    images[sys.intern(image)] = None

    def add_to(self, workloads: Sequence[Workload], parents: dict[Key, Owner]) -> None:
        by_key = {
            (each.resource.group, each.resource.kind, each.resource.namespace, each.resource.name): each
            for each in workloads
        }
        found: dict[Key, set[str]] = {key: set() for key in by_key}
        for owner, images in self._by_owner.items():
            if (key := top_of(owner, parents, by_key).key) in found:
                found[key].update(images)
        for key, workload in by_key.items():
            workload.images = tuple(sorted(found[key]))
