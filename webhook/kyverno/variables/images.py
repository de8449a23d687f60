"""The `images` variable. Unlike a container runtime, Kyverno adds no `library/` and does add `:latest`."""

from webhook.base.data import Object, dig
from webhook.base.memo import memoize
from webhook.engine.request import Request
from webhook.kube.image import DEFAULT_REGISTRY, parse_image
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.kyverno.variables.pods import pod_path_by_kind


@memoize
def describe_image(reference: str) -> dict[str, str]:
    """The fields that Kyverno gives for one image reference."""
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
                    raise ValueError("a container has no name")
                pointer = "".join(f"/{step}" for step in (*path, index, "image"))
                groups.setdefault(key, {})[name] = {**describe_image(image), "jsonPointer": pointer}
    return groups
