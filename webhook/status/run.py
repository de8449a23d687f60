"""Reading an installation's status from its cluster."""

import time

from webhook.base.data import Object
from webhook.base.errors import ClusterError, InputError, Problem
from webhook.cluster.client import Client
from webhook.cluster.discovery import NAMESPACES
from webhook.cluster.in_force import InForce
from webhook.cluster.policy_resources import collections, origin
from webhook.cluster.recorded import Setup
from webhook.cluster.scope import WebhookScope
from webhook.installation.policies import Installed, find_webhook, select
from webhook.status.health import add_health
from webhook.status.model import NotInForce, Status
from webhook.status.policies import Inventory


async def read_status(client: Client, instance: str, namespace: str) -> Status:
    """`instance` and `namespace` may be empty. Raises `ClusterError` and `InputError`."""
    discovery, now = await client.discover(), time.time()
    found, doubts = await find_webhook(client, instance)
    status = Status(server=client.server, namespace=namespace, doubts=[*doubts])
    if found is None:
        if doubts:
            return status
        named = f" named {instance}" if instance else ""
        raise InputError(Problem(f"{client.server} has no Admit webhook{named}, so Admit enforces nothing there"))
    status.instance = found.name
    add_health(status, found, now)
    if found.setup is None:
        return status
    status.mode, status.mutation = found.setup.mode, not found.why_not_mutating
    subject = await _read_namespace(client, status, found) if namespace else None
    if subject or not namespace:
        loaded, _ = select((), Installed(found, found.resources), skip_unsupported=False)
        Inventory(status, found, loaded, subject, now).fill()
    served = {(each.group, each.name) for each in discovery.resources}
    await _add_unwatched(client, status, found, found.setup, served)
    return status


async def _read_namespace(client: Client, status: Status, found: InForce) -> Object | None:
    try:
        namespace = await client.get(NAMESPACES.path(name=status.namespace))
    except ClusterError as error:
        status.doubts.append(f'cannot tell what applies in namespace "{status.namespace}": {error}')
        return None
    if namespace is None:
        raise InputError(Problem(f'{client.server} has no namespace "{status.namespace}"'))
    status.reviewed = WebhookScope(found.webhook).sends(status.namespace, namespace["metadata"].get("labels"))
    return namespace


async def _add_unwatched(
    client: Client, status: Status, found: InForce, setup: Setup, served: set[tuple[str, str]]
) -> None:
    """Lists the policy resources that the replicas were not told to load."""
    watched = collections(setup.watch, setup.kyverno_exceptions)
    for resource, everywhere in collections(("admit", "kyverno"), ("*",)):
        if (resource, everywhere) in watched or (resource.group, resource.name) not in served:
            continue
        try:
            objects = await client.objects(resource, metadata_only=True)
        except ClusterError as error:
            status.notes.append(f"{resource} that Admit does not load are not listed: {error}")
            continue
        where = " in this namespace" if any(resource == each for each, _ in watched) else ""
        reason = f"the webhook is not set to load {resource}{where}"
        keys = [key for key in map(origin, objects) if key not in found.resources]
        status.not_in_force += [NotInForce(name=key, state="unwatched", reason=reason) for key in keys]
