"""The job that keeps the webhook configurations' rules and caBundles to what the replicas claim."""

import time
from typing import Final

from cryptography import x509
from msgspec import structs
from prometheus_client import Gauge

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.base.text import shorten
from webhook.certs import issue
from webhook.cluster.claims import MAX_FAULTS, Claim
from webhook.cluster.discovery import MUTATING_CONFIGURATIONS, WEBHOOK_CONFIGURATIONS, Discovery
from webhook.daemon.jobs import Signal, pause
from webhook.server.controllers.base import Controller, Replica
from webhook.server.controllers.registration.claims import Peers, exchange, with_claimed_mutations, with_claimed_rules
from webhook.server.controllers.registration.configuration import Configuration
from webhook.server.controllers.registration.definitions import Definitions
from webhook.server.controllers.registration.refusals import REFUSED
from webhook.server.controllers.registration.wants import (
    Matched,
    depend_on_definitions,
    matched,
    may_be_custom,
    needs_discovery,
)
from webhook.server.controllers.registration.webhook_rules import takes_reviews

_JOB: Final = "webhook configuration"
HEARTBEAT_SECONDS: Final = 30
#: After this many heartbeats, the rules that the cluster refused are tried again.
_RETRY_HEARTBEATS: Final = 10
_MAX_FAULT_LENGTH: Final = 400


class Registration(Controller):
    """Publishes this replica's claim, and sets each configuration to the union of all claims."""

    def __init__(self, replica: Replica) -> None:
        super().__init__(replica)
        #: Whether the configuration has been seen to cover the policies in force, apart from `gaps`.
        self.current = False
        #: By name, the policies that do not get all that they match, each with what is missing and why.
        self.gaps: dict[str, str] = {}
        self.gaps_changed = Signal()
        self._gaps_metric = Gauge(
            "admit_policies_not_registered",
            "1 for each policy that the API server cannot be told to send all its requests.",
            ["policy"],
            registry=self._monitor.registry,
        )
        self._name, self._tls = replica.configuration, replica.tls
        self._peers = Peers()
        self._matches: dict[Matched, set[str]] | None = None
        #: The matches that the configuration was last seen to cover.
        self._covered: dict[Matched, set[str]] = {}
        #: Whether a replica of an earlier release holds some rules back, or one with mutation off holds that back.
        self._beside_earlier = False
        #: Discovery from before this time is too old to go by.
        self._discover_since = time.monotonic()
        self._digest = ""
        self._missing: dict[str, str] = {}
        self._beat = self._beat_at = 0
        self._next_beat = 0.0
        self._active = False
        self._ready_since: float | None = None
        #: The claim and the configuration that were last found to agree.
        self._done: object = None
        self._definitions = Definitions(replica)
        hooks = self._discover, self._look_again
        self._validating = Configuration(replica, WEBHOOK_CONFIGURATIONS, with_claimed_rules, *hooks)
        self._mutating = None
        if replica.settings.mutate:
            self._mutating = Configuration(replica, MUTATING_CONFIGURATIONS, with_claimed_mutations, *hooks)
        self._configurations = [each for each in (self._validating, self._mutating) if each]
        replica.tls.offered.listen(self._wake.set)
        replica.served.changed.listen(self._wake.set)
        replica.store.changed.listen(self._follow)
        self._monitor.conditions["the caBundle"] = self._trusts_us
        for each in self._configurations:
            each.mirror.start(replica.jobs)
        replica.jobs.start(_JOB, self._run)

    def _follow(self) -> None:
        if (matches := matched(self._replica.store.current.policies)) != self._matches:
            self._matches, self.current = matches, False
            self._look_again()

    def announce(self, digest: str) -> None:
        """Tell the other replicas, and audits, which policy files and settings this replica runs with."""
        self._digest = digest
        self._wake.set()

    def announce_missing(self, missing: dict[str, str]) -> None:
        """Tell `admit status`, by policy name, what the policies need and this replica cannot read."""
        self._missing = missing
        self._wake.set()

    def _faults(self, gaps: dict[str, str]) -> dict[str, str]:
        faults = sorted((self._missing | gaps).items())[:MAX_FAULTS]
        return {policy: shorten(text, _MAX_FAULT_LENGTH) for policy, text in faults}

    def _trusts_us(self) -> bool:
        """Whether each caBundle fits our certificate. A configuration may be deleted to let a cluster recover."""
        return self._synced() and (not any(self._read()) or self._tls.trusted_by(self._bundle()))

    def _synced(self) -> bool:
        return all(each.mirror.synced for each in self._configurations)

    def _read(self) -> list[Object | None]:
        return [each.mirror.read() for each in self._configurations]

    async def _discover(self) -> Discovery:
        return await self._replica.served.refresh(self._discover_since)

    async def leave(self) -> None:
        """Withdraw this replica's claim. The last to leave changes nothing, so that failurePolicy still applies."""
        seen = self._read()
        await self._update(seen, await exchange(self._replica, self._peers, None, self._beat, seen[0]))

    def _look_again(self) -> None:
        """Reconcile with fresh discovery, since another replica may have registered a new version of a kind."""
        self._discover_since = time.monotonic()
        self._wake.set()

    def _bundle(self) -> list[x509.Certificate]:
        """The CAs that every configuration trusts."""
        bundles = [each.bundle() for each in self._configurations if each.mirror.read()]
        return [ca for ca in bundles[0] if all(ca in other for other in bundles)] if bundles else []

    async def _run(self) -> None:
        while True:
            if self._synced():
                try:
                    await self._reconcile()
                except ClusterError as error:
                    if error.status in REFUSED:
                        self._report_failure(error)
                    if error.status != 409:  # After a conflict, the watch brings the newer configuration.
                        raise
            hurried = self._tls.rotating or not self._active
            # Nothing tells when a replica of an earlier release leaves, and until then some rules are held back.
            seconds = 2 if self._beside_earlier else self._next_beat - time.monotonic()
            await pause(self._wake, 0.25 if hurried else seconds)

    async def _reconcile(self) -> None:
        if time.monotonic() >= self._next_beat:
            self._discover_since = time.monotonic()
        self._tls.follow(self._bundle())
        matches = self._matches if self._matches is not None and self._may_take_reviews() else None
        gaps: dict[str, str] = {}
        failure = None
        if matches is not None:
            try:
                gaps = await self._claim(matches)
            except ClusterError as error:
                failure = error  # The last rules stand, and the heartbeat and the caBundle do not wait for new ones.
        claim = Claim.of(self._validating.claimed, issue.to_pem(self._tls.authorities()).decode(), self._digest)
        claim.expires, claim.faults = self._tls.expires, self._faults(gaps)
        if self._mutating:
            claim.add_mutating(self._mutating.claimed or ())
        # Read before the claims: if another replica's claim is newer than those, its write makes ours conflict.
        seen = self._read()
        due = time.monotonic() >= self._next_beat
        if due or self._beside_earlier or self._done != (claim, seen):
            if due:
                self._beat_at = int(time.time())
            claim_now = structs.replace(claim, beat=self._beat + 1 if due else self._beat, written=self._beat_at)
            claims = await exchange(self._replica, self._peers, claim_now, self._beat, seen[0])
            self._beside_earlier = any(
                each.narrowed is None or (self._mutating and each.mutating is None) for each in claims
            )
            if due:
                self._beat, self._next_beat = claim_now.beat, time.monotonic() + HEARTBEAT_SECONDS
                if self._beat % _RETRY_HEARTBEATS == 0:
                    for each in self._configurations:
                        each.refusals.refused.clear()
            if await self._update(seen, claims):
                return  # The watch brings the result.
            self._done = claim, seen
        if failure:
            raise failure
        absent = (each.kind for each, found in zip(self._configurations, seen, strict=True) if not found)
        faults = (f'there is no {kind} "{self._name}", so nothing is being reviewed through it' for kind in absent)
        self._monitor.job(_JOB, "; ".join(faults))
        if matches is not None and matches is self._matches:
            self._covered, self.current = matches, True
            self._report(gaps)

    async def _claim(self, matches: dict[Matched, set[str]]) -> dict[str, str]:
        """Work out what each configuration must send, and return the gaps. Raises `ClusterError`."""
        custom = any(needs_discovery(match.kind) for match in matches)
        served = await self._discover() if custom else Discovery([], [], [])
        await self._definitions.follow(depend_on_definitions(matches, served))
        gaps: dict[str, str] = {}
        for each in self._configurations:
            own = {match: names for match, names in matches.items() if match.mutating == (each is self._mutating)}
            each.claimed, missed = await each.refusals.registrable(own, served, self._replica.served.scaled)
            gaps = missed | gaps
        # What stands in for a refused wildcard has to grow with the cluster.
        refused = any(each.refusals.refused for each in self._configurations)
        self._definitions.notice_all(refused or any(may_be_custom(match.kind) for match in matches))
        return gaps

    def _may_take_reviews(self) -> bool:
        """Whether rules may be claimed. Until the Service can have an endpoint, they would fail others' writes."""
        if not self._active and not self._monitor.waiting_for():
            now, probed = time.monotonic(), self._monitor.reported_ready
            self._ready_since = self._ready_since or now
            webhooks = (self._validating.mirror.read() or {}).get("webhooks", ())
            self._active = (
                any(webhook.get("rules") for webhook in webhooks if takes_reviews(webhook))
                or (probed is not None and now - probed > 1)
                or now - self._ready_since > 15
            )
        return self._active

    def _report_failure(self, error: ClusterError) -> None:
        """Report the policies that a refused update leaves unregistered, and try every want again next time."""
        for each in self._configurations:
            each.refusals.accepted.clear()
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
            self.gaps_changed.send()

    async def _update(self, seen: list[Object | None], claims: list[Claim]) -> bool:
        """Bring each configuration up to the claims, even if another is refused. Returns whether any has changed."""
        changed, refusal = False, None
        for each, found in zip(self._configurations, seen, strict=True):
            try:
                changed |= await each.update(found, claims)
            except ClusterError as error:
                refusal = refusal or error
        if refusal:
            raise refusal
        return changed
