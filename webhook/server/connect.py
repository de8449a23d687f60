"""Connecting the server to a cluster: starting the watches and controllers, and wiring them together."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from starlette.routing import Route

from webhook.base.errors import ClusterError
from webhook.cluster.discovery import NAMESPACES
from webhook.cluster.lookups.api_calls import ApiCalls
from webhook.cluster.lookups.feeds import Feeds
from webhook.cluster.lookups.own_secrets import OwnSecrets
from webhook.cluster.lookups.watched import WatchedLookups
from webhook.cluster.mirror import Mirror
from webhook.cluster.served import ServedKinds
from webhook.daemon.jobs import Jobs
from webhook.daemon.monitor import Monitor
from webhook.server.controllers.cert_secret import CertificateSecret
from webhook.server.controllers.policies.record import SetupRecord, recorded_setup
from webhook.server.controllers.policies.watch import PolicyWatch
from webhook.server.controllers.policy_needs import PolicyNeeds
from webhook.server.controllers.registration.reconcile import Registration
from webhook.server.policy_review import policy_review
from webhook.server.policy_store import PolicyStore
from webhook.server.settings import Settings
from webhook.server.tls import Tls


@contextlib.asynccontextmanager
async def connect(
    settings: Settings, store: PolicyStore, tls: Tls, jobs: Jobs, monitor: Monitor
) -> AsyncIterator[tuple[WatchedLookups, list[Route]]]:
    """Yields the look-ups for reviews, and further routes to serve. On leaving, withdraws the replica's claim."""
    async with settings.cluster.client() as client:
        namespace = settings.service.split(".")[1] if settings.service else client.namespace
        if store.files_error:
            store.fall_back(await recorded_setup(client, namespace, settings))
        namespaces = Mirror(client, NAMESPACES)
        namespaces.start(jobs)
        monitor.conditions["namespaces"] = lambda: namespaces.synced

        own_secrets = OwnSecrets(namespace if settings.cert_secret else "")
        served = ServedKinds(client)
        feeds = Feeds(client, served, jobs, own_secrets)
        store.before_change.append(lambda policies: feeds.follow(policies.sources))
        monitor.conditions["cluster data"] = feeds.settled
        needs = PolicyNeeds(client, served, own_secrets, monitor)
        store.after_change.append(needs.follow)
        needs.start(jobs)

        if settings.cert_secret:
            secret = CertificateSecret(client, namespace, settings.cert_secret, settings.service, tls, monitor)
            secret.start(settings.client_ca, jobs)

        registration = None
        if settings.webhook_config:
            registration = Registration(client, settings.webhook_config, namespace, settings.port, tls, monitor, served)
            registration.start(jobs)
            store.after_change.append(registration.follow)
            monitor.conditions["the caBundle"] = registration.trusts_us
            SetupRecord(client, namespace, settings, store, registration.announce, monitor).start(jobs)

        routes = []
        if settings.watch:
            watch = PolicyWatch(client, settings, store, registration, needs, monitor)
            if settings.webhook_config:
                watch.last_good.share(client, namespace, settings.webhook_config, jobs)
            watch.start(jobs)
        if "admit" in settings.watch:
            routes.append(Route("/validate-policy", policy_review(store, settings.lint, needs), methods=["POST"]))

        calls = ApiCalls(client, jobs, own_secrets)
        yield WatchedLookups(client, namespaces, feeds, calls, served, own_secrets), routes

        if registration:
            with contextlib.suppress(ClusterError, TimeoutError):  # If this fails, the claim expires.
                async with asyncio.timeout(2):
                    await registration.leave()
