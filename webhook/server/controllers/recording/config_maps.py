"""The ConfigMaps that hold the records: how much fits, and how often a replica writes one."""

from collections.abc import Callable
from typing import Final

from webhook.cluster.discovery import CONFIG_MAPS
from webhook.server.controllers.base import Replica, SharedObject

#: A ConfigMap holds 1 MiB, which is this much in base64.
MAX_PACKED: Final = 1_390_000
#: A replica pauses after each write, so as to write no more bytes a second than this.
_PACKED_PER_SECOND: Final = 128_000
_SHORTEST_PAUSE: Final = 0.2


def watch_record(replica: Replica, suffix: str, changed: Callable[[], object]) -> SharedObject:
    name = replica.configuration + suffix
    shared = SharedObject(replica.client, CONFIG_MAPS, replica.namespace, name, changed)
    shared.start(replica.jobs)
    return shared


def pause_after(packed: str) -> float:
    return max(_SHORTEST_PAUSE, len(packed) / _PACKED_PER_SECOND)
