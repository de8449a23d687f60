"""Which container, or image volume, a finding is about."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from webhook.base.data import JSON, Object, Path, dig
from webhook.engine.request import Request
from webhook.engine.rule import Finding
from webhook.kube.workloads import CONTAINER_LISTS

#: A container's name and image.
Code: TypeAlias = tuple[str, str]


def container_path(request: Request, path: Path) -> Path:
    """The start of `path` that leads to a container. Empty if there is none."""
    start = len(request.pod_path or ())
    inside = len(path) > start + 2 and path[start + 1] in CONTAINER_LISTS and path[start] == "spec"
    return path[: start + 3] if inside and path[:start] == request.pod_path else ()


def values_at(request: Request, path: Path) -> Iterator[JSON]:
    """What a rule can see at a path: in the object, and in the pod that its template becomes."""
    yield dig(request.subject, path)
    if request.pod_path and path[: len(request.pod_path)] == request.pod_path:
        yield dig(request.pod, path[len(request.pod_path) :])


def name_containers(request: Request, findings: Sequence[Finding]) -> None:
    """Set the `container` and the `image` of each finding on a workload, from its item or its path."""
    known: dict[Path, tuple[str, str]] = {}
    for finding in findings:
        path = finding.item or finding.path
        if (names := known.get(path)) is None:
            names = known[path] = _names_at(request, path)
        finding.container, finding.image = names


def _names_at(request: Request, path: Path) -> tuple[str, str]:
    start = len(request.pod_path or ())
    name = image = None
    if len(path) > start + 2 and path[start] == "spec" and path[:start] == request.pod_path:
        if path[start + 1] == "volumes":
            image = dig(request.subject, (*path[: start + 3], "image", "reference"))
        elif path[start + 1] in CONTAINER_LISTS and type(item := dig(request.subject, path[: start + 3])) is dict:
            name, image = item.get("name"), item.get("image")
    return name if type(name) is str else "", image if type(image) is str else ""


def _code_of(container: JSON) -> Code | None:
    name, image = dig(container, ("name",)), dig(container, ("image",)) or ""
    return (name, image) if type(name) is type(image) is str else None


def new_code(request: Request) -> set[Code | None]:
    """The containers that an update adds to a Pod or gives another image. None stands for a malformed one."""
    if request.pod_path != ():
        return set()
    lists = (dig(request.old_object, ("spec", key)) for key in CONTAINER_LISTS)
    had = {_code_of(container) for listed in lists if type(listed) is list for container in listed}
    return set(map(_code_of, request.containers)) - had


def with_only(pod: JSON, kept: set[Code | None]) -> Object:
    """A copy of a Pod that has only these containers."""
    spec = dict(pod["spec"])
    for key in CONTAINER_LISTS:
        if type(spec.get(key)) is list:
            spec[key] = [container for container in spec[key] if _code_of(container) in kept]
    return {**pod, "spec": spec}
