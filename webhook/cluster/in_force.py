"""What the webhook's replicas store, in three ConfigMaps named after its configuration, and how to read it.

`NAME-replicas` has each replica's `Claim`, `NAME-in-force` their `Setup`, and `NAME-last-good` a `Version` of each
policy resource. Other releases read these too, so fields may be added but not changed. Which policy resources exist
is never taken from these records, but from the cluster.
"""

import base64
import gzip
import hashlib
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Final, Self, TypeVar

import msgspec
from msgspec import Struct, structs

from webhook.base.data import Object, dig
from webhook.base.errors import ClusterError
from webhook.cluster.discovery import CONFIG_MAPS, MUTATING_CONFIGURATIONS, WEBHOOK_CONFIGURATIONS
from webhook.cluster.policy_resources import as_document, list_resources, origin
from webhook.documents import Document
from webhook.documents.files import SUFFIXES
from webhook.engine.mode import SOFTENED, Mode
from webhook.policy.bundled import FOLDER

if TYPE_CHECKING:  # An audit of a dump need not import the HTTP client.
    from webhook.cluster.client import Client

T = TypeVar("T")

SETUP, LAST_GOOD, CLAIMS = "-in-force", "-last-good", "-replicas"
#: The key of a packed record in a ConfigMap's `binaryData`.
KEY: Final = "record.json.gz"
#: As the version of a `Want` that stands by for a kind whose CRD may come later. It is registered as `*`.
UNDISCOVERED: Final = ""
MAX_FAULTS: Final = 50
_MAX_UNPACKED: Final = 64 * 2**20
#: An annotation that the chart puts on `NAME-in-force`: the ConfigMaps of the policy files, with commas between.
_MOUNTED: Final = "admit.dev/policy-config-maps"
_WEBHOOK: Final = "validate.admit.dev"


class Want(Struct, frozen=True, order=True, array_like=True):
    """Requests that a replica wants the API server to send. The group, resource, subresource and version may be `*`."""

    group: str
    resource: str
    subresource: str
    operation: str
    version: str = "*"
    labels_only: bool = False

    @property
    def path(self) -> str:
        """The resource and any subresource, as a webhook rule writes them."""
        return f"{self.resource}/{self.subresource}" if self.subresource else self.resource

    @property
    def pinned(self) -> bool:
        return self.version not in ("*", UNDISCOVERED)

    def covers(self, group: str, resource: str) -> bool:
        return self.group in ("*", group) and self.resource in ("*", resource)

    def __str__(self) -> str:
        return f"{self.path}.{self.group}" if self.group else self.path


class Claim(Struct):
    """What one replica needs of the webhook configuration."""

    #: Each a group, a resource with any subresource, and an operation. None until the replica can answer reviews.
    rules: list[tuple[str, str, str]] | None = None
    #: The CAs that the caBundle must hold, as PEM.
    authorities: str = ""
    #: The number of the replica's latest heartbeat.
    beat: int = 0
    #: The digest of the replica's `Setup`. Empty until that is loaded, and None from a release that records none.
    policies: str | None = None
    #: `rules` with their versions, and the writes that change labels. None from a release that knows only `rules`.
    wants: list[Want] | None = None
    #: The time of that heartbeat, and when the certificate being served expires, in seconds since 1970. 0 if not known.
    written: int = 0
    expires: int = 0
    #: By name, why a policy that has loaded cannot do all its work. Only the first `MAX_FAULTS` are listed.
    faults: dict[str, str] = {}
    #: What it wants the mutating webhook to send. None if it does not serve that.
    mutating: list[Want] | None = None

    @classmethod
    def of(cls, wanted: Iterable[Want] | None, authorities: str = "", policies: str = "") -> Self:
        listed = sorted(wanted or ())
        rules = sorted({(want.group, want.path, want.operation) for want in listed if not want.labels_only})
        return cls(None if wanted is None else rules, authorities, policies=policies, wants=listed)

    @classmethod
    def read(cls, text: str) -> Self:
        """A damaged claim is read as one that asks for nothing."""
        try:
            return msgspec.json.decode(text, type=cls)
        except ValueError:
            return cls(wants=[], mutating=[])


class Setup(Struct, kw_only=True):
    """A replica's settings and policy files."""

    mode: str
    mutate: bool = False
    skip_unsupported: bool
    watch: tuple[str, ...]
    kyverno_exceptions: tuple[str, ...]
    #: The values of `-p`.
    sources: tuple[str, ...]
    #: Each policy and exception that those led to, as the name of its file and its value.
    files: list[tuple[str, Object]]
    #: The `digest_of` each of those files.
    contents: tuple[str, ...]
    #: The `bundled_digest` of the replica, on which the meaning of `extends` depends.
    bundled: str
    #: The digest of all the above. A replica's claim has the digest of the setup that it runs with.
    digest: str = ""

    def documents(self) -> list[Document]:
        return [Document(value, file) for file, value in self.files]


class Version(Struct, array_like=True):
    """A policy resource as it was written. The record has them by uid, so none outlives its resource."""

    generation: int
    value: Object


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def bundled_digest() -> str:
    files = sorted(
        file for file in Path(FOLDER).rglob("*") if file.suffix in (".yaml", ".txt") and ".test." not in file.name
    )
    return digest_of(b"".join(file.read_bytes() for file in files))


def pack(record: object) -> str:
    return base64.b64encode(gzip.compress(msgspec.json.encode(record), 6, mtime=0)).decode()


def unpack(config_map: Object | None, model: type[T]) -> T | None:
    """The record in a ConfigMap, or None if it is missing or damaged."""
    try:
        packed = base64.b64decode(dig(config_map, ("binaryData", KEY)) or "")
        return msgspec.json.decode(zlib.decompressobj(wbits=31).decompress(packed, _MAX_UNPACKED), type=model)
    except (ValueError, RecursionError, zlib.error):
        return None


def announced(claims: Object | None) -> set[str | None]:
    """The digests of the running replicas' setups, with None for a replica that is too old to record its own."""
    return {Claim.read(text).policies for text in (claims or {}).get("data", {}).values()} - {""}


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
        configurations = [item async for page in client.pages(WEBHOOK_CONFIGURATIONS) for item in page.items]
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
