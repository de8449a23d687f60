"""Where following deployers stops: at a cycle, or past a size."""

from itertools import takewhile
from typing import Final

from webhook.base.errors import InputError
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.graph.node import Node
from webhook.manifests.repository.model import EntryPoint, package_of

MAX_ENTRY_POINTS: Final = 5_000
MAX_DEPTH: Final = 20
#: One app-of-apps chart may serve several levels, with other values on each.
MAX_VISITS: Final = 4


def check_size(count: int, deployer: Manifest) -> None:
    """Raises `InputError` if deployers have asked for too many entry points."""
    if count > MAX_ENTRY_POINTS:
        message = f"deployers ask for more than {MAX_ENTRY_POINTS:,} entry points"
        raise InputError(deployer.problem((), message, "check one cluster at a time, or use --exclude"))


def check_descent(parent: Node, point: EntryPoint, deployer: Manifest) -> InputError | None:
    """The error for an entry point that lies too deep, or whose folder keeps deploying itself with new settings."""
    above = [*parent.lineage()]
    place = package_of(point.build)
    if place and sum(package_of(node.point.build) == place for node in above) >= MAX_VISITS:
        help = "each round asks for it again, under another name or with other settings"
        return InputError(deployer.problem((), f"a cycle: {place} deploys itself without end", help))
    if len(above) > MAX_DEPTH:
        return InputError(deployer.problem((), f"deployers are nested more than {MAX_DEPTH} deep"))
    return None


def check_loop(parent: Node, child: Node, deployer: Manifest) -> InputError | None:
    """The error for Flux Kustomizations that deploy each other.

    A deployer may manage itself, and so may a cluster's bootstrap or Argo CD, through any number of others.
    """
    if child is parent or child not in parent.lineage() or (child.entry.cluster and not child.parent):
        return None
    loop = [child, *reversed([*takewhile(lambda node: node is not child, parent.lineage())]), child]
    if not all(node.point.deployer and node.point.deployer.value["kind"] == "Kustomization" for node in loop):
        return None
    message = f"a cycle: {' deploys '.join(node.point.name for node in loop)}"
    return InputError(deployer.problem((), message, "define each Kustomization outside the paths that it leads to"))
