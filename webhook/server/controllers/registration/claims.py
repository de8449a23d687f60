"""The replicas' claims on the webhook configuration, and the configuration that satisfies them all.

Replicas differ during a rollout or a rotation. So each writes what it needs, its claim, to a shared ConfigMap, and
whichever sees a difference sets the configuration to the union of all claims. They all work out the same answer, so
they do not fight, and nothing is taken away while a replica still depends on it.
"""

import base64
import copy
import socket
from collections.abc import Sequence
from typing import Final

import msgspec

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.certs import issue
from webhook.cluster.claims import CLAIMS, Claim, Want
from webhook.cluster.discovery import CONFIG_MAPS
from webhook.server.controllers.base import Replica
from webhook.server.controllers.registration.webhook_rules import with_rules

#: A claim that stays the same through this many of a replica's own heartbeats is a dead replica's. Counting them
#: needs no clocks to agree, and stops while the API server is away.
MISSED_HEARTBEATS: Final = 10


class Peers:
    """Tells live replicas' claims from dead ones', by how long each has gone unchanged."""

    def __init__(self) -> None:
        #: The heartbeat at which each key was first seen with its present text.
        self._since: dict[tuple[str, str], int] = {}

    def read(self, data: dict[str, str], beat: int) -> tuple[list[Claim], list[str]]:
        """The live claims in the ConfigMap's `data`, and the keys of the others."""
        self._since = {entry: self._since.get(entry, beat) for entry in data.items()}
        dead = [key for (key, _), since in self._since.items() if beat - since >= MISSED_HEARTBEATS]
        return [Claim.read(text) for key, text in data.items() if key not in dead], dead


async def exchange(
    replica: Replica, peers: Peers, claim: Claim | None, beat: int, configuration: Object | None
) -> list[Claim]:
    """Write this replica's claim, or withdraw it with None, and in the same call get every live claim."""
    client, name = replica.client, replica.configuration + CLAIMS
    path = CONFIG_MAPS.path(replica.namespace, name)
    # The same after a crash, so that a restarted container replaces its old claim.
    key = f"{socket.gethostname()}.{replica.settings.port}"
    patch = {"data": {key: claim and msgspec.json.encode(claim).decode()}}
    try:
        written = await client.merge(path, patch)
    except ClusterError as error:
        if error.status != 404 or claim is None:
            raise
        await client.ensure(CONFIG_MAPS, replica.namespace, name, configuration or {})
        written = await client.merge(path, patch)
    live, dead = peers.read(written.get("data", {}), beat)
    if dead:
        await client.merge(path, {"data": dict.fromkeys(dead)})
    return live


def with_bundle(configuration: Object, claims: Sequence[Claim]) -> Object:
    """A copy of the configuration that trusts every replica's CA."""
    result = copy.deepcopy(configuration)
    authorities = {issue.to_pem([ca]) for claim in claims for ca in issue.certificates(claim.authorities.encode())}
    for webhook in result.get("webhooks", ()) if authorities else ():
        webhook["clientConfig"]["caBundle"] = base64.b64encode(b"".join(sorted(authorities))).decode()
    return result


def with_claimed_rules(configuration: Object, claims: Sequence[Claim]) -> Object:
    """A copy of the configuration that sends what every replica wants. While none has said, the rules stay."""
    stated = [claim for claim in claims if claim.rules is not None]
    if not stated:
        return configuration
    if all(claim.narrowed is not None for claim in claims):
        return with_rules(
            configuration, [[*(c.wants or ()), *(c.annotations or ()), *(c.narrowed or ())] for c in stated]
        )
    if all(claim.annotations is not None for claim in claims):  # One would undo what narrowed wants add.
        return with_rules(configuration, [[*(claim.wants or ()), *(claim.annotations or ())] for claim in stated])
    if all(claim.wants is not None for claim in claims):  # One would undo a condition on annotations.
        return with_rules(configuration, [claim.wants or () for claim in stated])
    # A replica of an earlier release answers at no further entry, and would undo any rules but the ones it works out.
    wanted = []
    for group, path, operation in (rule for claim in stated for rule in claim.rules or ()):
        resource, _, subresource = path.partition("/")
        wanted.append(Want(group, resource, subresource, operation))
    return with_rules(configuration, [wanted], only_noise=True)


def with_claimed_mutations(configuration: Object, claims: Sequence[Claim]) -> Object:
    """The same for the mutating webhook. It sends nothing while a replica runs that would not answer it."""
    if any(claim.mutating is None for claim in claims):
        return with_rules(configuration, [()])
    narrowing = all(claim.narrowed is not None for claim in claims)
    stated = [
        [*(claim.mutating or ()), *(claim.narrowed_mutating if narrowing else ())]
        for claim in claims
        if claim.rules is not None
    ]
    return with_rules(configuration, stated) if stated else configuration
