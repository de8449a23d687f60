"""Reading what an installation enforces, from its webhook configuration and what its replicas have recorded.

Which policy resources exist is never taken from those records, but from the cluster.
"""

import base64
from typing import TYPE_CHECKING, Final

from msgspec import Struct, structs

from webhook.base.data import Object, dig
from webhook.base.errors import ClusterError
from webhook.cluster.claims import CLAIMS, Claim, announced
from webhook.cluster.discovery import CONFIG_MAPS, MUTATING_CONFIGURATIONS, WEBHOOK_CONFIGURATIONS
from webhook.cluster.policy_resources import as_document, list_resources, origin
from webhook.cluster.recorded import LAST_GOOD, SETUP, Setup, Version, bundled_digest, digest_of, unpack
from webhook.documents import SUFFIXES, Document
from webhook.engine.mode import SOFTENED, Mode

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
    #: If None, the rest is not known either, and `doubts` says why.
    setup: Setup | None = None
    #: The policy resources by origin, the oldest first.
    resources: dict[str, Document] = {}
    #: By origin, what stands in for a resource that does not load.
    last_good: dict[str, Document] = {}
    #: Why this may not be exactly what is enforced.
    doubts: list[str] = []
    #: Every entry of the configuration.
    entries: list[Object] = []
    #: By host name and port, each replica's claim. None if they could not be read.
    claims: dict[str, Claim] | None = None
    #: By origin, the Ready condition of each resource whose latest version the replicas have reported on.
    conditions: dict[str, Object] = {}
    #: The entries of the MutatingWebhookConfiguration. None if mutation is off, or that is not there.
    mutating: list[Object] | None = None

    @property
    def why_not_mutating(self) -> str:
        """Why the webhook changes no object. Empty if it does."""
        if not (self.setup and self.setup.mutate):
            return "mutation is off"
        if self.mutating is None:
            return f'there is no MutatingWebhookConfiguration "{self.name}"'
        if any(claim.mutating is None for claim in (self.claims or {}).values()):
            return "a replica runs with mutation off"
        return "" if self.mode == "enforce" else f"the mode is {self.mode}"

    @property
    def added_conditions(self) -> list[str]:
        """The names of the webhook's matchConditions that are not Admit's own."""
        names = (each["name"] for each in self.webhook.get("matchConditions", ()))
        return [name for name in names if not name.startswith("admit.dev/")]

    @property
    def mode(self) -> Mode:
        """A mode that only a later release knows is taken for the strictest."""
        return next((mode for mode in SOFTENED if self.setup and mode == self.setup.mode), "enforce")


async def read_in_force(client: "Client", name: str = "") -> list[InForce]:
    """Every installation in the cluster, or the one whose configuration has this name. Raises `ClusterError`."""
    if name:
        configurations = list(filter(None, [await client.get(WEBHOOK_CONFIGURATIONS.path(name=name))]))
    else:
        configurations = await client.objects(WEBHOOK_CONFIGURATIONS)
    return [
        await _read(client, configuration, webhook)
        for configuration in configurations
        for webhook in configuration.get("webhooks", ())
        if webhook["name"] == _WEBHOOK
    ]


async def _read(client: "Client", configuration: Object, webhook: Object) -> InForce:
    name, annotations = configuration["metadata"]["name"], configuration["metadata"].get("annotations", {})
    namespace = dig(webhook, ("clientConfig", "service", "namespace")) or client.namespace
    found = InForce(name, namespace, webhook, annotations, entries=configuration["webhooks"])
    unknown = f'cannot tell what the webhook "{name}" enforces'
    try:
        setup_map, versions_map, claims = [
            await client.get(CONFIG_MAPS.path(namespace, name + suffix)) for suffix in (SETUP, LAST_GOOD, CLAIMS)
        ]
        found.claims = {key: Claim.read(text) for key, text in (claims or {}).get("data", {}).items()}
        mounted = dig(setup_map, ("metadata", "annotations", _MOUNTED))
        contents = await _contents(client, namespace, mounted.split(",")) if mounted else set()
    except ClusterError as error:
        return structs.replace(found, doubts=[f"{unknown}: {error}"])
    setup = unpack(setup_map, Setup)
    if setup is None:
        why = f"no replica has filled in the ConfigMap {namespace}/{name}{SETUP}; upgrade Admit, or wait until it runs"
        return structs.replace(found, doubts=[f"{unknown}: {why}"])

    found.setup = setup
    versions = unpack(versions_map, dict[str, Version]) or {}
    try:
        objects = await list_resources(client, setup.watch, setup.kyverno_exceptions)
        if setup.mutate and (mutating := await client.get(MUTATING_CONFIGURATIONS.path(name=name))):
            found.mutating = mutating.get("webhooks", [])
    except ClusterError as error:
        return structs.replace(found, setup=None, doubts=[f"{unknown}: {error}"])
    for obj in objects:
        key, condition = origin(obj), dig(obj, ("status", "conditions", 0))
        if dig(condition, ("observedGeneration",)) == obj["metadata"].get("generation", 0):
            found.conditions[key] = condition
        found.resources[key] = as_document(obj)
        if version := versions.get(obj["metadata"]["uid"]):
            found.last_good[key] = Document(version.value, key)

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
    documents = (*setup.documents(), *found.resources.values(), *found.last_good.values())
    if any(dig(each.value, ("spec", "extends")) for each in documents) and setup.bundled != bundled_digest():
        found.doubts.append(f'the webhook "{name}" has other bundled policies than this admit; use its version')
    return found


async def _contents(client: "Client", namespace: str, names: list[str]) -> set[str]:
    """What `Setup.contents` is once the replicas have loaded these ConfigMaps."""
    files: list[tuple[str, bytes]] = []
    for name in names:
        found = await client.get(CONFIG_MAPS.path(namespace, name)) or {}
        files += [(key, text.encode()) for key, text in found.get("data", {}).items()]
        files += [(key, base64.b64decode(text)) for key, text in found.get("binaryData", {}).items()]
    return {digest_of(data) for key, data in files if key.lower().endswith(SUFFIXES) and not key.startswith(".")}
