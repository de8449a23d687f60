"""The options of `admit serve`."""

from pathlib import Path

from msgspec import Struct

from webhook.cluster.access import ClusterAccess
from webhook.engine.mode import Mode


class Settings(Struct, frozen=True, kw_only=True):
    #: Files, folders and bundled names. May be empty if `watch` is not.
    policies: tuple[str, ...]
    skip_unsupported: bool
    watch: tuple[str, ...]
    kyverno_exceptions: tuple[str, ...]
    mode: Mode
    mutate: bool = False
    host: str
    port: int
    monitor_port: int | None
    drain: int
    cert_dir: Path
    cert_secret: str | None
    client_ca: Path | None
    client_names: tuple[str, ...]
    #: `NAME.NAMESPACE.svc`, or empty.
    service: str
    webhook_config: str | None
    cluster: ClusterAccess

    @property
    def namespace(self) -> str:
        """That of the Service, or empty."""
        return self.service.split(".")[1] if self.service else ""

    @property
    def has_cluster(self) -> bool:
        return self.cluster.in_cluster or self.cluster.kubeconfig is not None
