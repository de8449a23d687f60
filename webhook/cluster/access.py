"""Which cluster to talk to, as the command line said."""

from os import PathLike
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from webhook.cluster.client import Client


class ClusterAccess(Struct, frozen=True):
    #: With neither this nor `in_cluster`, the client looks where kubectl does.
    kubeconfig: str | PathLike[str] | None = None
    context: str | None = None
    in_cluster: bool = False

    def client(self) -> "Client":
        # A run with no cluster saves these imports.
        from pathlib import Path

        from webhook.cluster import kubeconfig
        from webhook.cluster.client import Client

        file = None if self.kubeconfig is None else Path(self.kubeconfig)
        config = kubeconfig.in_cluster() if self.in_cluster else kubeconfig.from_files(file, self.context)
        return Client(config)
