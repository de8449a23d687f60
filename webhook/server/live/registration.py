"""Keeping the ValidatingWebhookConfiguration's rules and caBundle to what the replicas need.

Replicas differ during a rollout or a rotation. So each writes what it needs, its claim, to a shared ConfigMap, and
whichever sees a difference sets the configuration to the union of all claims. They all work out the same answer, so
they do not fight, and nothing is taken away while a replica still depends on it.
"""

import asyncio
import base64
import copy
import socket
import time
from collections.abc import Iterable
from typing import Final

import msgspec
from cryptography import x509

from webhook.certs import issue
from webhook.cluster.client import Client
from webhook.cluster.discovery import Resource
from webhook.cluster.errors import ClusterError
from webhook.cluster.mirror import Mirror
from webhook.data import Object
from webhook.engine.policy_set import PolicySet
from webhook.engine.rule import KindPattern
from webhook.server.jobs import Jobs, pause
from webhook.server.live import webhook_rules
from webhook.server.live.webhook_rules import Need
from webhook.server.monitor import Monitor
from webhook.server.tls import Tls

_CONFIGURATIONS: Final = Resource(
    "admissionregistration.k8s.io", "v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"
)
_CONFIG_MAPS: Final = Resource("", "v1", "ConfigMap", "configmaps", namespaced=True)
_JOB: Final = "webhook configuration"
HEARTBEAT_SECONDS: Final = 30
#: A claim that stays the same through this many of a replica's own heartbeats is a dead replica's. Counting them
#: needs no clocks to agree, and stops while the API server is away.
MISSED_HEARTBEATS: Final = 10


class Claim(msgspec.Struct):
    """Releases that run side by side read each other's, so fields may be added but not changed."""

    #: None until the replica can answer reviews.
    rules: list[Need] | None = None
    authorities: str = ""
    beat: int = 0
    #: The digest of the replica's policy files and settings; empty until they are loaded. See cluster/in_force.py.
    policies: str = ""


class Peers:
    """The claims in the ConfigMap, and how long each has gone unchanged."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[str, int]] = {}

    def read(self, data: dict[str, str], beat: int) -> tuple[list[Claim], list[str]]:
        """The live claims, and the keys of the others."""
        self._seen = {
            key: self._seen[key] if self._seen.get(key, (None,))[0] == text else (text, beat)
            for key, text in data.items()
        }
        live, dead = [], []
        for key, (text, since) in self._seen.items():
            try:
                claim = msgspec.json.decode(text, type=Claim)
            except msgspec.DecodeError:
                claim = Claim()
            if beat - since < MISSED_HEARTBEATS:
                live.append(claim)
            else:
                dead.append(key)
        return live, dead


def configured(configuration: Object, claims: Iterable[Claim]) -> Object:
    """A copy that meets the claims. What no claim speaks of stays as it is."""
    claims, result = list(claims), copy.deepcopy(configuration)
    authorities = {issue.to_pem([ca]) for claim in claims for ca in issue.certificates(claim.authorities.encode())}
    stated = [claim.rules for claim in claims if claim.rules is not None]
    needs = {need for rules in stated for need in rules}
    for webhook in result.get("webhooks", ()):
        if authorities:
            webhook["clientConfig"]["caBundle"] = base64.b64encode(b"".join(sorted(authorities))).decode()
        if stated and _takes_reviews(webhook):
            conditions = [c for c in webhook.get("matchConditions", ()) if c["name"] != webhook_rules.CONDITION_NAME]
            conditions += filter(None, [webhook_rules.noise_condition(needs)])
            if sorted(conditions, key=str) != sorted(webhook.get("matchConditions", ()), key=str):
                webhook["matchConditions"] = conditions
            if (rules := webhook_rules.rules(needs)) != webhook.get("rules", []):
                webhook["rules"] = rules
    return result


def _takes_reviews(webhook: Object) -> bool:
    target = webhook["clientConfig"]
    return str(target.get("url") or target.get("service", {}).get("path")).endswith("/validate")


class Registration:
    def __init__(self, client: Client, name: str, namespace: str, port: int, tls: Tls, monitor: Monitor) -> None:
        #: Whether the configuration has been seen to cover the policies last given to `follow`.
        self.current = False
        self._client = client
        self._name = name
        self._claims = namespace, f"{name}-replicas"
        self._tls = tls
        self._monitor = monitor
        # The same after a crash, so that a restarted container replaces its old claim.
        self._key = f"{socket.gethostname()}.{port}"
        self._wake = asyncio.Event()
        self._peers = Peers()
        self._patterns: set[tuple[KindPattern, str]] | None = None
        self._served: list[Resource] | None = None
        self._digest = ""
        self._beat = 0
        self._next_beat = 0.0
        self._active = False
        self._ready_since: float | None = None
        self._done: object = None
        only = {"fieldSelector": f"metadata.name={name}"}
        self._mirror = Mirror(client, _CONFIGURATIONS, params=only, changed=self._wake.set)
        tls.changed = self._wake.set

    def start(self, jobs: Jobs) -> None:
        jobs.watch(self._mirror, self._name)
        jobs.start(_JOB, self._run)

    def follow(self, policies: PolicySet) -> None:
        if (patterns := webhook_rules.matched(policies)) != self._patterns:
            self._patterns, self._served, self.current = patterns, None, False
            self._wake.set()

    def announce(self, digest: str) -> None:
        """Tell the other replicas, and audits, which policy files and settings this replica runs with."""
        self._digest = digest
        self._wake.set()

    def trusts_us(self) -> bool:
        """With no configuration there is nothing to wait for: it has been deleted to let the cluster recover."""
        return self._mirror.synced and (self._configuration() is None or self._tls.trusted_by(self._bundle()))

    async def leave(self) -> None:
        """Withdraw this replica's claim. The last to leave changes nothing, so that failurePolicy still applies."""
        configuration = self._configuration()
        await self._update(configuration, await self._exchange(None))

    def _configuration(self) -> Object | None:
        return self._mirror.items.get(("", self._name))

    def _bundle(self) -> list[x509.Certificate]:
        first = ((self._configuration() or {}).get("webhooks") or [{}])[0]
        return issue.certificates(base64.b64decode(first.get("clientConfig", {}).get("caBundle", "")))

    async def _run(self) -> None:
        while True:
            if self._mirror.synced:
                await self._reconcile()
            hurried = self._tls.rotating or not self._active
            await pause(self._wake, 0.25 if hurried else self._next_beat - time.monotonic())

    async def _reconcile(self) -> None:
        if time.monotonic() >= self._next_beat:
            self._served = None
        self._tls.follow(self._bundle())
        patterns = self._patterns
        needs = await self._needs(patterns) if patterns is not None and self._may_take_reviews() else None
        claim = Claim(needs, issue.to_pem(self._tls.authorities()).decode(), policies=self._digest)
        # Read before the claims are: if another replica's claim is newer than those, its write makes ours conflict.
        configuration = self._configuration()
        due = time.monotonic() >= self._next_beat
        if due or self._done != (claim, configuration):
            claims = await self._exchange(msgspec.structs.replace(claim, beat=self._beat + due))
            if due:
                self._beat, self._next_beat = self._beat + 1, time.monotonic() + HEARTBEAT_SECONDS
            if await self._update(configuration, claims):
                return  # The watch brings the result.
            self._done = claim, configuration
            absent = f'there is no ValidatingWebhookConfiguration "{self._name}", so nothing is being reviewed'
            self._monitor.job(_JOB, "" if configuration else absent)
        self.current = needs is not None and patterns is self._patterns

    def _may_take_reviews(self) -> bool:
        """The first rules wait until the Service can have an endpoint, or installing would fail other writes."""
        if not self._active and not self._monitor.waiting_for():
            now, probed = time.monotonic(), self._monitor.reported_ready
            self._ready_since = self._ready_since or now
            webhooks = (self._configuration() or {}).get("webhooks", ())
            self._active = (
                any(webhook.get("rules") for webhook in webhooks if _takes_reviews(webhook))
                or (probed is not None and now - probed > 1)
                or now - self._ready_since > 15
            )
        return self._active

    async def _needs(self, patterns: set[tuple[KindPattern, str]]) -> list[Need]:
        served = self._served
        if served is None:
            custom = any(webhook_rules.is_custom(pattern) for pattern, _ in patterns)
            served = (await self._client.discover()).resources if custom else []
            if patterns is self._patterns:
                self._served = served
        return sorted(webhook_rules.needs(patterns, served))

    async def _exchange(self, claim: Claim | None) -> list[Claim]:
        """Write this replica's claim, and in the same call get everyone's."""
        path = _CONFIG_MAPS.path(*self._claims)
        patch = {"data": {self._key: claim and msgspec.json.encode(claim).decode()}}
        try:
            written = await self._client.merge(path, patch)
        except ClusterError as error:
            if error.status != 404 or claim is None:
                raise
            await self._client.ensure(_CONFIG_MAPS, *self._claims, self._configuration() or {})
            written = await self._client.merge(path, patch)
        live, dead = self._peers.read(written.get("data", {}), self._beat)
        if dead:
            await self._client.merge(path, {"data": dict.fromkeys(dead)})
        return live

    async def _update(self, configuration: Object | None, claims: list[Claim]) -> bool:
        """Whether the configuration has changed, by this call or by someone else's."""
        if configuration is None or (wanted := configured(configuration, claims)) == configuration:
            return False
        try:
            await self._client.replace(_CONFIGURATIONS.path(name=self._name), wanted)
        except ClusterError as error:
            if error.status not in (404, 409):
                raise
        else:
            self._monitor.log.event("webhook_updated", name=self._name)
        return True
