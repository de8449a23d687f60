"""Where Kyverno finds an object's pod, and the `images` variable that it makes from the containers there."""

from collections.abc import Iterable
from typing import Final

from webhook.base.data import Object, Path, dig
from webhook.base.memo import memoize
from webhook.engine.request import Request
from webhook.engine.target import KindPattern
from webhook.kube.glob import glob_match
from webhook.kube.image import DEFAULT_REGISTRY, parse_image
from webhook.kube.workloads import CONTAINER_LISTS, POD_PATHS
from webhook.kyverno.errors import Unavailable

_BY_KIND: Final = {kind: path for (_, kind), path in POD_PATHS.items()}


def pod_path_by_kind(request: Request) -> Path | None:
    """The engine's pod path, or else that of the built-in workload whose kind has the same name."""
    if request.pod_path is not None or request.target.subresource:
        return request.pod_path
    return _BY_KIND.get(request.target.kind)


def pod_paths_for(kinds: Iterable[KindPattern]) -> set[Path]:
    """Every path that `pod_path_by_kind` can fall back on for these kinds."""
    return {path for each in kinds for kind, path in _BY_KIND.items() if glob_match(each.kind, kind)}


@memoize
def describe_image(reference: str) -> dict[str, str]:
    """Unlike a container runtime, Kyverno adds no `library/` to an image and does add `:latest`."""
    image = parse_image(reference)
    registry, tag = image.registry or DEFAULT_REGISTRY, image.tag or ("" if image.digest else "latest")
    base = f"{registry}/{image.repository}"
    fields = {
        "registry": registry,
        "name": image.repository.rpartition("/")[2],
        "path": image.repository,
        "tag": tag,
        "digest": image.digest,
        "reference": f"{base}@{image.digest}" if image.digest else f"{base}:{tag}",
        "referenceWithTag": f"{base}:{tag}",
    }
    return {key: value for key, value in fields.items() if value}


def images_of(request: Request) -> Object:
    """The `images` variable: a description of each image, by list of containers and by container."""
    resource, pod_path = request.subject, pod_path_by_kind(request)
    if pod_path is None:
        return {}
    groups: Object = {}
    for key in CONTAINER_LISTS:
        path = (*pod_path, "spec", key)
        containers = dig(resource, path)
        for index, container in enumerate(containers if type(containers) is list else ()):
            name, image = dig(container, ("name",)), dig(container, ("image",))
            if type(image) is str and image.strip():
                if type(name) is not str:
                    raise Unavailable("failed to read the images: a container has no name")
                pointer = "".join(f"/{step}" for step in (*path, index, "image"))
                try:
                    groups.setdefault(key, {})[name] = {**describe_image(image), "jsonPointer": pointer}
                except ValueError as error:
                    raise Unavailable(f"failed to read the images: {error}") from None
    return groups
