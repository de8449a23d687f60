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
from collections.abc import Callable, Iterable, Sequence
from typing import Final

import msgspec
from cryptography import x509
from prometheus_client import Gauge

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.certs import issue
from webhook.cluster.client import Client
from webhook.cluster.discovery import Resource
from webhook.cluster.mirror import Mirror
from webhook.cluster.served import ServedKinds
from webhook.daemon.jobs import Jobs, pause
from webhook.daemon.monitor import Monitor
from webhook.engine.policy_set import PolicySet
from webhook.server.controllers import refusals, wants
from webhook.server.controllers.wants import Match, Want
from webhook.server.controllers.webhook_rules import takes_reviews, with_rules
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
#: After this many heartbeats, the rules that the cluster refused are tried again.
_RETRY_HEARTBEATS: Final = 10


class Claim(msgspec.Struct):
    """Releases that run side by side read each other's, so fields may be added but not changed."""

    #: Each a group, a resource with any subresource, and an operation. None until the replica can answer reviews.
    rules: list[tuple[str, str, str]] | None = None
    authorities: str = ""
    beat: int = 0
    #: The digest of the replica's policy files and settings; empty until they are loaded. See cluster/in_force.py.
    policies: str = ""
    #: `rules` with their versions, and the writes that change labels. None from a release that knows only `rules`.
    wants: list[Want] | None = None

    @classmethod
    def of(cls, wanted: Iterable[Want] | None, authorities: str = "", policies: str = "") -> "Claim":
        listed = sorted(wanted or ())
        rules = sorted({(want.group, want.path, want.operation) for want in listed if not want.labels_only})
        return cls(None if wanted is None else rules, authorities, policies=policies, wants=listed)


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
                claim = Claim.of(None)
            if beat - since < MISSED_HEARTBEATS:
                live.append(claim)
            else:
                dead.append(key)
        return live, dead


def with_bundle(configuration: Object, claims: Sequence[Claim]) -> Object:
    """A copy that trusts every replica's CA."""
    result = copy.deepcopy(configuration)
    authorities = {issue.to_pem([ca]) for claim in claims for ca in issue.certificates(claim.authorities.encode())}
    for webhook in result.get("webhooks", ()) if authorities else ():
        webhook["clientConfig"]["caBundle"] = base64.b64encode(b"".join(sorted(authorities))).decode()
    return result


def with_claimed_rules(configuration: Object, claims: Sequence[Claim]) -> Object:
    """A copy that sends what every replica wants. While none has said, the rules stay as they are."""
    stated = [claim for claim in claims if claim.rules is not None]
    if not stated:
        return configuration
    if all(claim.wants is not None for claim in claims):
        return with_rules(configuration, [claim.wants or () for claim in stated])
    # A replica of an earlier release answers at no further entry, and would undo any rules but the ones it works out.
    rules = [rule for claim in stated for rule in claim.rules or ()]
    wanted = [Want(group, *path.partition("/")[::2], operation) for group, path, operation in rules]
    return with_rules(configuration, [wanted], only_noise=True)


class Registration:
    def __init__(
        self, client: Client, name: str, namespace: str, port: int, tls: Tls, monitor: Monitor, served: ServedKinds
    ) -> None:
        #: Whether the configuration has been seen to cover the policies last given to `follow`, apart from `gaps`.
        self.current = False
        #: By name, the policies that do not get all that they match, each with what is missing and why.
        self.gaps: dict[str, str] = {}
        self.gaps_changed: Callable[[], object] = lambda: None
        self._gaps_metric = Gauge(
            "admit_policies_not_registered",
            "1 for each policy that the API server cannot be told to send all its requests.",
            ["policy"],
            registry=monitor.registry,
        )
        self._client = client
        self._name = name
        self._claims = namespace, f"{name}-replicas"
        self._tls = tls
        self._monitor = monitor
        # The same after a crash, so that a restarted container replaces its old claim.
        self._key = f"{socket.gethostname()}.{port}"
        self._wake = asyncio.Event()
        self._peers = Peers()
        self._matches: dict[Match, set[str]] | None = None
        #: Those that the configuration was last seen to cover.
        self._covered: dict[Match, set[str]] = {}
        self._claimed: set[Want] | None = None
        self._beside_earlier = False
        self._served = served
        self._rediscover = True
        self._refusals = refusals.Refusals(self._try_out)
        self._digest = ""
        self._beat = 0
        self._next_beat = 0.0
        self._active = False
        self._ready_since: float | None = None
        self._done: object = None
        only = {"fieldSelector": f"metadata.name={name}"}
        self._mirror = Mirror(client, _CONFIGURATIONS, params=only, changed=self._look_again)
        tls.changed = self._served.changed = self._wake.set

    def start(self, jobs: Jobs) -> None:
        self._mirror.start(jobs, self._name)
        jobs.start(_JOB, self._run)

    def follow(self, policies: PolicySet) -> None:
        if (matches := wants.matched(policies)) != self._matches:
            self._matches, self.current = matches, False
            self._look_again()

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

    def _look_again(self) -> None:
        """Another replica may have changed the configuration for a new version of a kind, which this one must learn."""
        self._rediscover = True
        self._wake.set()

    def _configuration(self) -> Object | None:
        return self._mirror.items.get(("", self._name))

    def _bundle(self) -> list[x509.Certificate]:
        first = ((self._configuration() or {}).get("webhooks") or [{}])[0]
        return issue.certificates(base64.b64decode(first.get("clientConfig", {}).get("caBundle", "")))

    async def _run(self) -> None:
        while True:
            if self._mirror.synced:
                try:
                    await self._reconcile()
                except ClusterError as error:
                    if error.status in refusals.STATUSES:
                        self._report_failure(error)
                    if error.status != 409:  # After a conflict, the watch brings the newer configuration.
                        raise
            hurried = self._tls.rotating or not self._active
            # Nothing tells when a replica of an earlier release leaves, and until then no version is converted.
            seconds = 2 if self._beside_earlier else self._next_beat - time.monotonic()
            await pause(self._wake, 0.25 if hurried else seconds)

    async def _reconcile(self) -> None:
        if time.monotonic() >= self._next_beat:
            self._rediscover = True
        self._tls.follow(self._bundle())
        matches = self._matches if self._matches is not None and self._may_take_reviews() else None
        gaps: dict[str, str] = {}
        failure = None
        if matches is not None:
            try:
                self._claimed, gaps = await self._wanted(matches)
            except ClusterError as error:
                failure = error  # The last rules stand, and the heartbeat and the caBundle do not wait for new ones.
        claim = Claim.of(self._claimed, issue.to_pem(self._tls.authorities()).decode(), self._digest)
        # Read before the claims are: if another replica's claim is newer than those, its write makes ours conflict.
        configuration = self._configuration()
        due = time.monotonic() >= self._next_beat
        if due or self._beside_earlier or self._done != (claim, configuration):
            claims = await self._exchange(msgspec.structs.replace(claim, beat=self._beat + due))
            self._beside_earlier = any(each.wants is None for each in claims)
            if due:
                self._beat, self._next_beat = self._beat + 1, time.monotonic() + HEARTBEAT_SECONDS
                if self._beat % _RETRY_HEARTBEATS == 0:
                    self._refusals.refused.clear()
            if await self._update(configuration, claims):
                return  # The watch brings the result.
            self._done = claim, configuration
        if failure:
            raise failure
        absent = f'there is no ValidatingWebhookConfiguration "{self._name}", so nothing is being reviewed'
        self._monitor.job(_JOB, "" if configuration else absent)
        if matches is not None and matches is self._matches:
            self._covered, self.current = matches, True
            self._report(gaps)

    def _may_take_reviews(self) -> bool:
        """The first rules wait until the Service can have an endpoint, or installing would fail other writes."""
        if not self._active and not self._monitor.waiting_for():
            now, probed = time.monotonic(), self._monitor.reported_ready
            self._ready_since = self._ready_since or now
            webhooks = (self._configuration() or {}).get("webhooks", ())
            self._active = (
                any(webhook.get("rules") for webhook in webhooks if takes_reviews(webhook))
                or (probed is not None and now - probed > 1)
                or now - self._ready_since > 15
            )
        return self._active

    async def _wanted(self, matches: dict[Match, set[str]]) -> tuple[set[Want], dict[str, str]]:
        """All that the cluster lets be registered for the matches, and the `gaps` that this leaves."""
        if any(wants.needs_discovery(match.kind) for match in matches):
            await self._discover()
        by_match = {match: wants.wants(match, self._served.discovery) for match in matches}
        await self._refusals.learn(set().union(*by_match.values()))
        if self._refusals.refused:
            await self._discover()
            by_match = {m: self._refusals.spelled_out(each, self._served.discovery) for m, each in by_match.items()}
            await self._refusals.learn(set().union(*by_match.values()))
        refused = self._refusals.refused
        lost: dict[str, set[Want]] = {}
        gaps: dict[str, str] = {}
        for match, policies in matches.items():
            for policy in policies if (missing := by_match[match] & refused.keys()) else ():
                lost.setdefault(policy, set()).update(missing)
            if wants.is_unserved(kind := match.kind, self._served.discovery):
                problem = f"the cluster does not serve {kind.kind} as {kind.group}/{kind.version}, so no write of one"
                gaps |= dict.fromkeys(policies, f"{problem} can be judged or pass: name a version that it serves")
        for policy, missing in lost.items():
            names = ", ".join(sorted({str(want) for want in missing}))
            gaps[policy] = f"not enforced on {names}: the cluster refuses webhook rules there: {refused[min(missing)]}"
        return set().union(*by_match.values()) - refused.keys(), gaps

    async def _discover(self) -> None:
        if self._rediscover:
            self._rediscover = False
            try:
                await self._served.refresh()
            except ClusterError:
                self._rediscover = True
                raise

    async def _try_out(self, wanted: list[Want]) -> None:
        if configuration := self._configuration():
            path = _CONFIGURATIONS.path(name=self._name)
            await self._client.request("PUT", path, with_rules(configuration, [wanted]), params={"dryRun": "All"})

    def _report_failure(self, error: ClusterError) -> None:
        """What was registered before still is. The cluster may have begun to refuse some, so it is tried anew."""
        self._refusals.accepted.clear()
        matches = self._matches or {}
        waiting = {name for match, names in matches.items() if match not in self._covered for name in names}
        self._report(dict.fromkeys(waiting, f"the webhook's rules could not be updated: {error}") | self.gaps)

    def _report(self, gaps: dict[str, str]) -> None:
        if gaps != self.gaps:
            self._gaps_metric.clear()
            for policy, reason in gaps.items():
                self._gaps_metric.labels(policy).set(1)
                if reason != self.gaps.get(policy):
                    self._monitor.log.event("policy_not_registered", policy=policy, reason=reason)
            self.gaps = gaps
            self.gaps_changed()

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
        """Whether the configuration has changed, by this call or by someone else's.

        The caBundle and the rules are written apart, so that a cluster that refuses one still gets the other.
        """
        if configuration is None:
            return False
        latest, refusal = configuration, None
        for change in (with_bundle, with_claimed_rules):
            if (wanted := change(latest, claims)) == latest:
                continue
            try:
                latest = await self._client.replace(_CONFIGURATIONS.path(name=self._name), wanted)
            except ClusterError as error:
                if error.status in (404, 409):
                    return True
                refusal = error
            else:
                self._monitor.log.event("webhook_updated", name=self._name)
        if refusal:
            raise refusal
        return latest is not configuration
