"""Where an object's pod is. Kyverno goes by the name of the kind, in any API group."""

from collections.abc import Iterable
from typing import Final

from webhook.base.data import Path
from webhook.engine.request import Request
from webhook.engine.rule import KindPattern
from webhook.kube.glob import glob_match
from webhook.kube.workloads import POD_PATHS

_BY_KIND: Final = {kind: path for (_, kind), path in POD_PATHS.items()}


def pod_path_by_kind(request: Request) -> Path | None:
    """The engine's pod path, or else that of the built-in workload whose kind has the same name."""
    if request.pod_path is not None or request.target.subresource:
        return request.pod_path
    return _BY_KIND.get(request.target.kind)


def pod_paths_for(kinds: Iterable[KindPattern]) -> set[Path]:
    """Every path that `pod_path_by_kind` can fall back on for these kinds."""
    return {path for each in kinds for kind, path in _BY_KIND.items() if glob_match(each.kind, kind)}
