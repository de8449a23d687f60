"""From paths into a rule's variables to the paths into the object that the server must decode."""

from collections.abc import Iterable

from webhook.base.data import EACH_ITEM, Path, Wildcard
from webhook.engine.rule import EVERYTHING, KindPattern
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.kyverno.variables.pods import pod_paths_for
from webhook.kyverno.variables.scope import RuleNeeds


def reads_whole_request(path: Path) -> bool:
    """Whether a path from the top of the variables stops short of, or has a wildcard for, `request.object`."""
    if not path or type(path[0]) is Wildcard:
        return True
    return path[0] == "request" and (len(path) == 1 or type(path[1]) is Wildcard)


def reads_change(needs: RuleNeeds) -> bool:
    """Whether a rule's expressions can tell an update from a creation."""
    return any(
        reads_whole_request(path) or (path[0] == "request" and path[1] in ("oldObject", "operation", "subResource"))
        for path in needs.reads
    )


def object_reads(needs: RuleNeeds, kinds: Iterable[KindPattern]) -> frozenset[Path]:
    """The `Rule.reads` of a rule for these kinds."""
    paths = set(needs.of_object)
    for path in needs.reads:
        if reads_whole_request(path):
            return EVERYTHING
        if path[0] == "images":
            paths.update(
                ("pod", "spec", key, EACH_ITEM, field) for key in CONTAINER_LISTS for field in ("name", "image")
            )
        elif path[0] == "request" and path[1] in ("object", "oldObject"):
            paths.add(("object", *path[2:]))
        elif path[0] == "request" and path[1] in ("name", "namespace"):
            paths.add(("object", "metadata", path[1]))
    # The engine knows no pod in a Deployment of another API group.
    in_pod = [path[1:] for path in paths if path[0] == "pod"]
    return frozenset(paths).union(("object", *start, *path) for start in pod_paths_for(kinds) for path in in_pod)
