"""Connecting the server to a cluster: starting the watches and controllers, and wiring them together."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from starlette.routing import Route

from webhook.base.errors import ClusterError
from webhook.cluster.lookups.fetching import OwnSecrets
from webhook.cluster.lookups.freshness import Freshness
from webhook.cluster.lookups.watched import WatchedLookups
from webhook.cluster.served import ServedKinds
from webhook.daemon.jobs import Jobs
from webhook.engine.policy_set import PolicySet
from webhook.server.controllers.base import Replica
from webhook.server.controllers.cert_secret import CertificateSecret
from webhook.server.controllers.policy_needs import PolicyNeeds
from webhook.server.controllers.policy_watch import PolicyWatch
from webhook.server.controllers.recording.setup import SetupRecord, recorded_setup
from webhook.server.controllers.registration.reconcile import Registration
from webhook.server.policy_review import policy_endpoint
from webhook.server.policy_store import PolicyStore
from webhook.server.settings import Settings
from webhook.server.tls import Tls


@contextlib.asynccontextmanager
async def connect(
    settings: Settings, store: PolicyStore, tls: Tls, jobs: Jobs
) -> AsyncIterator[tuple[WatchedLookups, Freshness, list[Route]]]:
    """Yields the look-ups for reviews, what keeps them fresh, and more routes. On leaving, withdraws the claim."""
    async with settings.cluster.client() as client:
        namespace = settings.namespace or client.namespace
        replica = Replica(
            settings, namespace, settings.webhook_config or "", client, ServedKinds(client), store, tls, jobs
        )
        if store.files_error:
            store.fall_back(await recorded_setup(replica))

        own_secrets = OwnSecrets(namespace if settings.cert_secret else "")
        lookups = WatchedLookups(client, replica.served, jobs, own_secrets)
        lookups.namespaces.start(jobs)

        async def follow(policies: PolicySet) -> None:
            lookups.pod_sources.follow(policies.pod_sources)
            await lookups.follow(policies.sources, policies.indexes)

        store.before_change.append(follow)
        jobs.monitor.conditions |= {"namespaces": lambda: lookups.namespaces.synced, "cluster data": lookups.settled}

        needs = PolicyNeeds(replica, own_secrets)
        if settings.cert_secret:
            CertificateSecret(replica, settings.cert_secret)
        registration = Registration(replica) if settings.webhook_config else None
        if registration:
            SetupRecord(replica, registration.announce)
            needs.changed.listen(lambda: registration.announce_missing(needs.missing()))
        if settings.watch:
            PolicyWatch(replica, registration, needs)
        routes = []
        if "admit" in settings.watch:
            routes.append(Route("/validate-policy", policy_endpoint(store, needs, client), methods=["POST"]))

        yield lookups, Freshness(client), routes

        if registration:
            with contextlib.suppress(ClusterError, TimeoutError):  # If this fails, the claim expires.
                async with asyncio.timeout(2):
                    await registration.leave()
