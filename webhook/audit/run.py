"""One audit, from what was asked for to its result."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from webhook.audit.exception_use import exception_use
from webhook.audit.impact import compare
from webhook.audit.policies import Selection, read_resources, require_rules, select
from webhook.audit.scan import Namespaces, Scan
from webhook.audit.waivers import Lineage
from webhook.errors import Problem
from webhook.reports.audit_result import Audit
from webhook.yamlio import Document

if TYPE_CHECKING:
    from webhook.cluster.client import Client
    from webhook.cluster.discovery import Discovery


class Settings(Struct, kw_only=True):
    policies: Sequence[str]
    #: What `policies` are compared with; None for a plain audit.
    current: Sequence[str] | None = None
    skip_unsupported: bool = False
    watch: Sequence[str] = ()
    kyverno_exceptions: Sequence[str] = ()
    namespace: Sequence[str] = ()
    exclude_namespace: Sequence[str] = ()
    kubeconfig: Path | None = None
    context: str | None = None
    in_cluster: bool = False

    def client(self) -> "Client":
        from webhook.cluster.client import Client

        return Client.in_cluster() if self.in_cluster else Client.from_kubeconfig(self.kubeconfig, self.context)


class Auditor(Struct):
    settings: Settings
    warn: Callable[[Problem], object]
    #: Takes what is being read, how many objects of it are done, and of how many (0 if that is not known).
    progress: Callable[[str, int, int], object] = lambda what, done, total: None
    lineage: Lineage | None = None
    #: Having no policies is then a state of the cluster, and no mistake.
    allow_empty: bool = False

    def dumps(self, paths: Sequence[str]) -> Audit:
        from webhook.audit.dump import scan_dumps

        now = time.time()
        selections, scan = self._begin([])
        problems = scan_dumps(paths, scan, now, self.progress)
        audit = self._end(selections, scan, ", ".join(paths), now, whole=not problems)
        audit.problems = problems
        return audit

    async def cluster(self, client: "Client") -> tuple[Audit, "Discovery", set[tuple[str, str]]]:
        """Also returns what the cluster serves, and the kinds that could not be listed. Raises `ClusterError`."""
        from webhook.audit.live import scan_cluster
        from webhook.audit.live_world import ScanWorld

        settings, now = self.settings, time.time()
        discovery = await client.discover()
        selections, scan = self._begin(await read_resources(client, settings.watch, settings.kyverno_exceptions))
        world = ScanWorld(client, discovery, now, scan.gaps, client.namespace if settings.in_cluster else "")
        await scan_cluster(client, discovery, scan, world, self.progress)
        server = client.server.rpartition("@")[2]  # A URL can hold a password.
        return self._end(selections, scan, server, now, whole=not scan.gaps), discovery, scan.unlisted

    def _begin(self, resources: list[Document]) -> tuple[list[Selection], Scan]:
        settings = self.settings
        names = [settings.policies] if settings.current is None else [settings.policies, settings.current]
        selections = [select(each, resources, settings.skip_unsupported) for each in names]
        if not self.allow_empty:
            require_rules(selections[0])
        for warning in dict.fromkeys(warning for each in selections for warning in each.warnings):
            self.warn(warning)
        namespaces = Namespaces(settings.namespace, settings.exclude_namespace)
        observe = self.lineage.observe if self.lineage else None
        return selections, Scan([each.policies for each in selections], namespaces, observe)

    def _end(self, selections: list[Selection], scan: Scan, subject: str, now: float, whole: bool) -> Audit:
        for name in scan.namespaces.only:
            if name not in scan.occupied and not scan.unlisted:
                self.warn(Problem(f'found nothing to audit in namespace "{name}"', level="warning"))
        audits = scan.finish(scan.namespaces.describe(subject), now)
        for audit, selection in zip(audits, selections, strict=True):
            audit.gaps += selection.gaps
        if len(audits) > 1:
            return compare(audits[1], audits[0])
        audit = audits[0]
        audit.exceptions = exception_use(audit, selections[0], scan.namespaces if whole else None)
        return audit
