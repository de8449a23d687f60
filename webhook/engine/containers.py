"""Which container, or image volume, a finding is about."""

from collections.abc import Callable
from typing import TypeAlias

from webhook.base.data import JSON, Path, dig
from webhook.engine.finding import Finding
from webhook.engine.request import Request
from webhook.kube.workloads import CONTAINER_LISTS

#: A container's name and image.
Code: TypeAlias = tuple[str, str]


def container_path(request: Request, path: Path) -> Path:
    """The start of `path` that leads to a container. Empty if there is none."""
    start = len(request.pod_path or ())
    inside = len(path) > start + 2 and path[start + 1] in CONTAINER_LISTS and path[start] == "spec"
    return path[: start + 3] if inside and path[:start] == request.pod_path else ()


def name_container(request: Request, finding: Finding) -> None:
    path = finding.item or finding.path
    start = len(request.pod_path or ())
    if len(path) < start + 3 or path[start] != "spec" or path[:start] != request.pod_path:
        return
    key = path[start + 1]
    if key == "volumes" or key in CONTAINER_LISTS:
        item = dig(request.subject, path[: start + 3])
        if type(item) is dict:
            name, image = item.get("name"), item.get("image")
            if key == "volumes":
                name, image = None, dig(image, ("reference",))
            finding.container = name if type(name) is str else ""
            finding.image = image if type(image) is str else ""


def code_of(container: JSON) -> Code | None:
    name, image = dig(container, ("name",)), dig(container, ("image",)) or ""
    return (name, image) if type(name) is type(image) is str else None


def new_code(request: Request) -> set[Code | None]:
    """The containers that an update adds to a running Pod, or gives another image. None is one that cannot be read."""
    if request.pod_path != ():
        return set()
    lists = (dig(request.old_object, ("spec", key)) for key in CONTAINER_LISTS)
    had = {code_of(container) for listed in lists if type(listed) is list for container in listed}
    return set(map(code_of, request.containers)) - had


class Remainder:
    """A request without some of its containers."""

    def __init__(self, whole: Request, dropped: Callable[[JSON], bool]) -> None:
        self._spec = (*(whole.pod_path or ()), "spec")
        spec = dict(dig(whole.subject, self._spec))
        #: For each list, where the containers that are left stood.
        self._positions: dict[str | int, list[int]] = {}
        for key in CONTAINER_LISTS:
            if type(listed := spec.get(key)) is list:
                kept = self._positions[key] = [index for index, each in enumerate(listed) if not dropped(each)]
                spec[key] = [listed[index] for index in kept]
        subject = _replaced(whole.subject, self._spec, spec)
        new, old = (None, subject) if whole.object is None else (subject, whole.old_object)
        self.request = Request(
            whole.target, new, old, whole.namespace, whole.name, whole.lookups, whole.fields, whole.partial
        )
        self.request.budget = whole.budget
        self.request.find_pod(whole.pod_path, whole.prediction)

    def restore(self, finding: Finding) -> None:
        """Give a finding the index that its container has in the whole request."""
        if start := container_path(self.request, finding.path):
            key, index = start[-2:]
            if key in self._positions and type(index) is int and index < len(self._positions[key]):
                position = self._positions[key][index]
                finding.path = (*start[:-1], position, *finding.path[len(start) :])
                finding.message = finding.message.replace(f"/{key}/{index}/", f"/{key}/{position}/")


def _replaced(holder: JSON, path: Path, value: JSON) -> JSON:
    return {**holder, path[0]: _replaced(holder[path[0]], path[1:], value)} if path else value
