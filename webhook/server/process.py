"""Putting the server together, running it, and stopping it without dropping a review."""

import contextlib
import gc
import json
import shlex
import sys
import time
from collections.abc import Awaitable

import uvloop
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from webhook.certs.folder import LOCAL_NAMES
from webhook.cluster.lookups.images import LiveImages
from webhook.daemon.jobs import Jobs
from webhook.daemon.listener import Server, bind
from webhook.daemon.log import Log
from webhook.daemon.monitor import Monitor
from webhook.engine.lookups import Lookups
from webhook.manifests.simulate.lookups import OfflineLookups
from webhook.server.cert_folder import serve_folder
from webhook.server.policy_store import PolicyStore
from webhook.server.router import Router
from webhook.server.routes import PATH, is_mutate_path, is_review_path
from webhook.server.settings import Settings
from webhook.server.tls import Tls
from webhook.server.validate import Validator


def run(settings: Settings) -> None:
    """Serve until told to stop."""
    with contextlib.closing(Log()) as log:
        uvloop.run(_serve(settings, log))


async def _serve(settings: Settings, log: Log) -> None:
    monitor = Monitor(log)
    jobs = Jobs(monitor)
    async with contextlib.AsyncExitStack() as stack:
        store = PolicyStore(settings, monitor)
        sock = stack.enter_context(bind(settings.host, settings.port))
        if settings.monitor_port is not None:
            plain = stack.enter_context(bind(settings.host, settings.monitor_port))
        tls = Tls(monitor, settings.service, settings.client_ca, publishes=bool(settings.webhook_config))
        monitor.conditions["a certificate"] = tls.context
        routes = monitor.routes()
        lookups: Lookups
        if settings.has_cluster:
            from webhook.server.connect import connect  # A server with no cluster saves importing the API client.

            live, freshness, more_routes = await stack.enter_async_context(connect(settings, store, tls, jobs))
            lookups, served = live, live.served
            routes += more_routes
        else:
            lookups, served = _NoCluster(), None
        lookups.images = images = LiveImages()
        stack.push_async_callback(images.close)
        stack.push_async_callback(jobs.stop)
        if not settings.cert_secret:
            unnamed = ("", "*", "0.0.0.0", "::", *LOCAL_NAMES)
            names = [name for name in (settings.host, settings.service) if name not in unnamed]
            serve_folder(tls, settings.cert_dir, names, settings.client_ca, jobs)

        validator = Validator(lookups, settings.mode, monitor.registry, log)
        if settings.has_cluster:
            validator.decide = freshness.decide
        store.changed.listen(lambda: validator.use(Router(store.current.policies, served)))
        mutating = None
        if settings.mutate:
            from webhook.server.mutate import Mutating, MutatingRouter  # A server that only validates does without.

            mutating = Mutating(lookups, settings.mode, monitor.registry, log, validator.capacity, settings.namespace)
            store.changed.listen(lambda: mutating.use(MutatingRouter(store.current.policies, served)))
        await store.start(jobs)
        server = Server(monitor, settings.drain)
        server.listen(sock, _app(validator, mutating, store, routes), tls.context, settings.client_names)
        if settings.monitor_port is not None:
            server.listen_for_monitoring(plain)

        # What is loaded by now lives as long as the process, so no collection needs to look at it again.
        gc.freeze()
        port = sock.getsockname()[1]
        log.event("listening", host=settings.host, port=port, mode=settings.mode)
        if not settings.has_cluster:  # With a cluster, the output is the log and nothing else.
            print(_greeting(settings, port), file=sys.stderr)
        await server.serve()
    log.event("stopped")


def _app(validator: ASGIApp, mutating: ASGIApp | None, store: PolicyStore, routes: list[Route]) -> ASGIApp:
    rest = Starlette(routes=routes)
    # Deciding with only some of the policies could admit what another denies. The API server tries again.
    loading = PlainTextResponse("the policies are still loading\n", 503, {"Retry-After": "1"})

    def app(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if scope["path"] != PATH and not is_review_path(scope["path"]):
            if mutating and is_mutate_path(scope["path"]):
                return (mutating if store.complete else loading)(scope, receive, send)
            return rest(scope, receive, send)
        return (validator if store.complete else loading)(scope, receive, send)

    return app


class _NoCluster(OfflineLookups):
    """The look-ups of a server that has no cluster: only the clock."""

    def now(self) -> float:
        return time.time()


def _greeting(settings: Settings, port: int) -> str:
    """What is printed for someone who is trying the server out."""
    host = "localhost" if settings.host in ("*", "0.0.0.0", "::") else settings.host
    url = f"https://[{host}]:{port}/validate" if ":" in host else f"https://{host}:{port}/validate"
    text = f"Serving {', '.join(settings.policies)} at {url}"
    if "builtin:core" in settings.policies and settings.mode == "enforce" and not settings.client_ca:
        request = {
            "uid": "1",
            "operation": "CREATE",
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "namespace": "default",
            "object": {"metadata": {"name": "web"}, "spec": {"containers": [{"name": "web", "image": "nginx"}]}},
        }
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        curl = ["curl", "--cacert", str(settings.cert_dir.absolute() / "ca.crt"), url]
        curl += ["-H", "Content-Type: application/json", "-d", json.dumps(review, separators=(",", ":"))]
        text += f"\nTo see a denial, paste this into another terminal:\n\n    {shlex.join(curl)}\n"
    return text
