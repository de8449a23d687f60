"""The options of `admit serve`."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct

from webhook.base.errors import Problem
from webhook.cluster.access import ClusterAccess
from webhook.policy.compile import CompiledPolicy
from webhook.server.answer import Mode

Lint: TypeAlias = Callable[[list[CompiledPolicy]], list[Problem]]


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
    cluster: ClusterAccess
    #: For policies that are applied with kubectl.
    lint: Lint

    @property
    def has_cluster(self) -> bool:
        return self.cluster.in_cluster or self.cluster.kubeconfig is not None
