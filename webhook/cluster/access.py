"""Which cluster to talk to, as the command line said."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from webhook.cluster.client import Client


class ClusterAccess(Struct, frozen=True):
    #: With neither this nor `in_cluster`, the client looks where kubectl does.
    kubeconfig: Path | None = None
    context: str | None = None
    in_cluster: bool = False

    def client(self) -> "Client":
        # A run with no cluster saves importing the HTTP client.
        from webhook.cluster import kubeconfig
        from webhook.cluster.client import Client

        config = kubeconfig.in_cluster() if self.in_cluster else kubeconfig.from_files(self.kubeconfig, self.context)
        return Client(config)
