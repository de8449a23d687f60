"""What `admit serve` was told."""

from pathlib import Path

from msgspec import Struct

from webhook.server.answer import Mode


class Settings(Struct, frozen=True, kw_only=True):
    #: Files, folders and bundled names. May be empty if `watch` is not.
    policies: tuple[str, ...]
    skip_unsupported: bool
    watch: tuple[str, ...]
    kyverno_exceptions: tuple[str, ...]
    mode: Mode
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
    kubeconfig: Path | None
    context: str | None
    in_cluster: bool

    @property
    def has_cluster(self) -> bool:
        return self.in_cluster or self.kubeconfig is not None
