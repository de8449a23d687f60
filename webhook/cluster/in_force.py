"""Reading what a cluster's webhook enforces, for an audit.

Settings, policy files and last good versions come from the replicas' records. Which policy resources exist is never
taken from a record, but from the cluster.
"""

import base64
from typing import TYPE_CHECKING, Final

from msgspec import Struct

from webhook.base.data import Object, dig
from webhook.base.errors import ClusterError
from webhook.cluster.discovery import CONFIG_MAPS, WEBHOOK_CONFIGURATIONS
from webhook.cluster.policy_resources import as_document, list_resources, origin
from webhook.cluster.records import (
    CLAIMS,
    LAST_GOOD,
    SETUP,
    Setup,
    Version,
    announced,
    bundled_digest,
    digest_of,
    unpack,
)
from webhook.documents import Document
from webhook.documents.files import SUFFIXES

if TYPE_CHECKING:  # An audit of a dump need not import the HTTP client.
    from webhook.cluster.client import Client

#: An annotation that the chart puts on `NAME-in-force`: the ConfigMaps of the policy files, with commas between.
_MOUNTED: Final = "admit.dev/policy-config-maps"
_WEBHOOK: Final = "validate.admit.dev"


class InForce(Struct):
    """What one installation of the webhook enforces."""

    #: The name of its ValidatingWebhookConfiguration.
    name: str
    #: Where the replicas run.
    namespace: str
    #: The entry in the configuration, whose selectors and conditions say which requests are sent.
    webhook: Object
    #: The configuration's annotations.
    annotations: Object
    #: If false, the rest is not known, and `doubts` says why.
    recorded: bool = False
    mode: str = "enforce"
    skip_unsupported: bool = False
    files: list[Document] = []
    #: The policy resources by origin, the oldest first.
    resources: dict[str, Document] = {}
    #: By origin, what stands in for a resource that does not load.
    last_good: dict[str, Document] = {}
    #: Why this may not be exactly what is enforced.
    doubts: list[str] = []


async def read_in_force(client: "Client", name: str = "") -> list[InForce]:
    """Every installation in the cluster, or the one whose configuration has this name. Raises `ClusterError`."""
    if name:
        configurations = list(filter(None, [await client.get(WEBHOOK_CONFIGURATIONS.path(name=name))]))
    else:
        configurations = [item async for page in client.pages(WEBHOOK_CONFIGURATIONS) for item in page.items]
    return [
        await _read(client, configuration["metadata"], webhook)
        for configuration in configurations
        for webhook in configuration.get("webhooks", ())
        if webhook["name"] == _WEBHOOK
    ]


async def _read(client: "Client", metadata: Object, webhook: Object) -> InForce:
    name, annotations = metadata["name"], metadata.get("annotations", {})
    namespace = dig(webhook, ("clientConfig", "service", "namespace")) or client.namespace
    unknown = f'cannot tell what the webhook "{name}" enforces'
    try:
        setup_map, versions_map, claims = [
            await client.get(CONFIG_MAPS.path(namespace, name + suffix)) for suffix in (SETUP, LAST_GOOD, CLAIMS)
        ]
        mounted = dig(setup_map, ("metadata", "annotations", _MOUNTED))
        contents = await _contents(client, namespace, mounted.split(",")) if mounted else set()
    except ClusterError as error:
        return InForce(name, namespace, webhook, annotations, doubts=[f"{unknown}: {error}"])
    setup = unpack(setup_map, Setup)
    if setup is None:
        why = f"no replica has filled in the ConfigMap {namespace}/{name}{SETUP}; upgrade Admit, or wait until it runs"
        return InForce(name, namespace, webhook, annotations, doubts=[f"{unknown}: {why}"])

    found = InForce(name, namespace, webhook, annotations, True, setup.mode, setup.skip_unsupported, setup.documents())
    versions = unpack(versions_map, dict[str, Version]) or {}
    for obj in await list_resources(client, setup.watch, setup.kyverno_exceptions):
        key = origin(obj)
        found.resources[key] = as_document(obj)
        if version := versions.get(obj["metadata"]["uid"]):
            found.last_good[key] = Document.of(version.value, key)

    digests = announced(claims)
    if None in digests:
        found.doubts.append(f"{unknown}: one of its replicas is too old to record that")
    elif not digests:
        found.doubts.append(f'no replica of the webhook "{name}" is running, so this is what it last enforced')
    elif digests != {setup.digest}:
        found.doubts.append(f'the replicas of the webhook "{name}" differ in policy files or settings, as in a rollout')
    if mounted is not None and contents != set(setup.contents):
        why = "the kubelet has yet to deliver a change, or a file is broken"
        found.doubts.append(f'the webhook "{name}" has not loaded the policy files that are configured now: {why}')
    documents = (*found.files, *found.resources.values(), *found.last_good.values())
    if any(dig(each.value, ("spec", "extends")) for each in documents) and setup.bundled != bundled_digest():
        found.doubts.append(f'the webhook "{name}" has other bundled policies than this admit; audit with its version')
    return found


async def _contents(client: "Client", namespace: str, names: list[str]) -> set[str]:
    """What `Setup.contents` is once the replicas have loaded these ConfigMaps."""
    files: list[tuple[str, bytes]] = []
    for name in names:
        found = await client.get(CONFIG_MAPS.path(namespace, name)) or {}
        files += [(key, text.encode()) for key, text in found.get("data", {}).items()]
        files += [(key, base64.b64decode(text)) for key, text in found.get("binaryData", {}).items()]
    return {digest_of(data) for key, data in files if key.lower().endswith(SUFFIXES) and not key.startswith(".")}
