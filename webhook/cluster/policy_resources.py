"""The custom resources that hold policies and exceptions."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Final

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.cluster.discovery import Resource
from webhook.documents import Document

if TYPE_CHECKING:  # An audit of a dump need not import the HTTP client.
    from webhook.cluster.client import Client

POLICIES: Final = Resource("admit.dev", "v1", "Policy", "policies")
EXCEPTIONS: Final = Resource("admit.dev", "v1", "PolicyException", "policyexceptions")
_KYVERNO: Final = (
    Resource("kyverno.io", "v1", "ClusterPolicy", "clusterpolicies"),
    Resource("kyverno.io", "v1", "Policy", "policies", namespaced=True),
)
_KYVERNO_EXCEPTIONS: Final = Resource("kyverno.io", "v2", "PolicyException", "policyexceptions", namespaced=True)


def collections(watch: Collection[str], exception_namespaces: Collection[str]) -> list[tuple[Resource, str]]:
    """The resources that `--watch` and `--kyverno-exceptions` ask for, each with a namespace or "" for all."""
    found = [(POLICIES, ""), (EXCEPTIONS, "")] if "admit" in watch else []
    if "kyverno" in watch:
        namespaces = [""] if "*" in exception_namespaces else sorted(set(exception_namespaces))
        found += [(resource, "") for resource in _KYVERNO] + [(_KYVERNO_EXCEPTIONS, name) for name in namespaces]
    return found


async def list_resources(
    client: "Client", watch: Collection[str], exception_namespaces: Collection[str]
) -> list[Object]:
    """The objects of `collections`, in load order. No verdict holds without them all, so a failure is raised."""
    found: list[Object] = []
    for resource, namespace in collections(watch, exception_namespaces):
        try:
            found += await client.objects(resource, namespace)
        except ClusterError as error:
            if error.status != 404:
                raise ClusterError(f"cannot list {resource}: {error}", error.status) from None
    return sorted(found, key=load_order)


def load_order(obj: Object) -> tuple[str, str]:
    """Sorts the oldest resource first, so that the order is the same everywhere and a newcomer cannot take a name."""
    return obj["metadata"]["creationTimestamp"], origin(obj)


def as_document(obj: Object) -> Document:
    return Document(as_written(obj), origin(obj))


def as_written(obj: Object) -> Object:
    """A resource without what the cluster adds, so that it loads as a file would and changes only when edited."""
    kept = ("name", "namespace", "labels", "annotations")
    metadata = {key: value for key, value in obj.get("metadata", {}).items() if key in kept}
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}


def origin(obj: Object) -> str:
    """What stands for the file name in messages: `policy.admit.dev/NAME`."""
    metadata = obj.get("metadata", {})
    kind = f"{obj['kind'].lower()}.{obj['apiVersion'].partition('/')[0]}"
    return "/".join(filter(None, (kind, metadata.get("namespace"), metadata.get("name"))))
