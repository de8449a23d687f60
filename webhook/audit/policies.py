"""The policies to audit by: files, and with `--watch` the cluster's own resources as they are at this moment."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from webhook.cluster.errors import ClusterError
from webhook.cluster.policy_resources import as_written, collections, origin
from webhook.data import Object, dig
from webhook.engine.policy_set import PolicySet
from webhook.errors import InputError, Problem
from webhook.loader import read_policies
from webhook.reports.audit_result import Gap
from webhook.server.policy_assembly import Assembly, assemble
from webhook.yamlio import Document

if TYPE_CHECKING:
    from webhook.cluster.client import Client


class Selection(Struct):
    policies: PolicySet
    documents: list[Document]
    warnings: list[Problem]
    #: The resources that did not load.
    gaps: list[Gap]


async def read_resources(client: "Client", watch: Sequence[str], exception_namespaces: Sequence[str]) -> list[Document]:
    """The oldest first, as the webhook loads them. No verdict holds without them all, so a failure is raised."""
    found: list[Object] = []
    for resource, namespace in collections(watch, exception_namespaces):
        try:
            async for page in client.pages(resource, namespace):
                found += page.items
        except ClusterError as error:
            if error.status != 404:
                raise ClusterError(f"cannot list {resource}: {error}", error.status) from None
    found.sort(key=lambda obj: (obj["metadata"]["creationTimestamp"], origin(obj)))
    return [Document.of(as_written(obj), origin(obj)) for obj in found]


def select(names: Sequence[str], resources: Sequence[Document], skip_unsupported: bool) -> Selection:
    """A file stands in for the resource of the same kind and name, which is how a change to one is proposed."""
    files = read_policies(names)
    replaced = set(map(_identity, files))
    kept = {document.file: document for document in resources if _identity(document) not in replaced}
    assembly = assemble(files, kept, Assembly(), skip_unsupported)
    gaps = [Gap("policy", name, f"does not load: {error.splitlines()[0]}") for name, error in assembly.errors.items()]
    return Selection(assembly.policies, [*files, *assembly.accepted.values()], assembly.warnings, gaps)


def require_rules(selection: Selection) -> None:
    if not selection.policies.rules:
        help = "an exception needs its policies beside it, such as -p builtin:core" * bool(selection.documents)
        raise InputError(*selection.warnings, *map(str, selection.gaps), Problem("no policies", help))


def _identity(document: Document) -> str:
    value = document.value
    parts = (value.get("kind"), dig(value, ("metadata", "namespace")) or "", dig(value, ("metadata", "name")))
    return repr((str(value.get("apiVersion")).partition("/")[0], *parts))
