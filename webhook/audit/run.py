"""One audit, from what was asked for to its result."""

import contextlib
import time
from collections.abc import Callable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, TypeAlias

from msgspec import Struct, structs

from webhook.audit.exception_use import exception_use
from webhook.audit.impact import compare
from webhook.audit.model import Audit, Compared
from webhook.audit.scan.images import Images
from webhook.audit.scan.lineage import Lineage
from webhook.audit.scan.namespaces import Namespaces
from webhook.audit.scan.scan import OnProgress, Scan, why_not_auditable
from webhook.base.errors import Problem
from webhook.cluster.access import ClusterAccess
from webhook.installation.policies import Installed, read_installed, read_selected, require_rules, select
from webhook.loading.loaded import Linted, Loaded
from webhook.reports.model import Gap

if TYPE_CHECKING:  # An audit of dumps saves importing the HTTP client.
    from webhook.cluster.client import Client
    from webhook.cluster.discovery import Discovery
    from webhook.registry.lookups.background import BackgroundImages

#: Each policy set, the proposed one first, with the gaps that loading it left.
_Selections: TypeAlias = list[tuple[Loaded, list[Gap]]]


class AuditSettings(Struct, kw_only=True):
    """What to audit and by which policies. Fields without a comment are the options of the same name."""

    policies: Sequence[str]
    #: `policies` are only the default, which gives way to what the webhook enforces.
    defaulted: bool = False
    #: The name of the webhook's configuration. Empty for the only one that the cluster has.
    instance: str = ""
    #: What `policies` are compared with; None for a plain audit.
    current: Sequence[str] | None = None
    skip_unsupported: bool = False
    registry: bool = False
    watch: Sequence[str] = ()
    kyverno_exceptions: Sequence[str] = ()
    namespace: Sequence[str] = ()
    exclude_namespace: Sequence[str] = ()
    cluster: ClusterAccess = ClusterAccess()


class Auditor(Struct):
    """Runs an audit of dumps or of a cluster. Each source is imported on use, which saves start-up time."""

    settings: AuditSettings
    warn: Callable[[Problem], object]
    progress: OnProgress = lambda what, done, total: None
    #: Set if exceptions are to be written from the audit.
    lineage: Lineage | None = None
    #: Having no policies is no error. A periodic audit may start before the cluster has any.
    allow_empty: bool = False
    #: Keep the images of each workload that has findings, which costs time and memory for every object.
    keeps_images: bool = False
    #: Shared by the scans of a periodic audit, so that they lint only the policies that have changed.
    linted: Linted | None = None

    def dumps(self, paths: Sequence[str]) -> Audit:
        from webhook.audit.sources.dump import scan_dumps

        now = time.time()
        selections, scan = self._begin(Installed())
        with self._registries(scan) as scan.registries:
            problems = scan_dumps(paths, scan, now, self.progress)
        audit = self._end(selections, scan, ", ".join(paths), now, whole=not problems, is_dump=True)
        audit.problems = problems
        return audit

    async def cluster(self, client: "Client") -> tuple[Audit, "Discovery", set[tuple[str, str]]]:
        """The audit, what the cluster serves, and the kinds that could not be listed. Raises `ClusterError`."""
        from webhook.audit.sources.cluster import scan_cluster
        from webhook.cluster.lookups.listed import ListedLookups

        settings, now = self.settings, time.time()
        discovery = await client.discover()
        # Exceptions are written only for what the webhook is sent.
        read = read_installed if self.lineage else read_selected
        installed = await read(client, discovery, settings.instance, settings.watch, settings.kyverno_exceptions)
        if installed.mode != "enforce":
            message = f"the webhook's mode is {installed.mode}: this shows what it would deny in the mode enforce"
            installed.warnings.append(Problem(message, level="warning"))
        selections, scan = self._begin(installed)
        lookups = ListedLookups(client, discovery, now, client.namespace if settings.cluster.in_cluster else "")
        with self._registries(scan) as scan.registries:
            await scan_cluster(client, discovery, scan, lookups, self.progress)
        scan.gaps += [Gap("data", what, reason) for what, reason in lookups.unread.items()]
        audit = self._end(selections, scan, client.server, now, whole=not scan.gaps, is_dump=False)
        return audit, discovery, scan.unlisted

    def _registries(self, scan: Scan) -> "contextlib.AbstractContextManager[BackgroundImages | None]":
        if not (self.settings.registry and any(rule.asks_registries for rule in scan.rules)):
            return contextlib.nullcontext()
        from webhook.registry.lookups.background import BackgroundImages

        return BackgroundImages()

    def _begin(self, installed: Installed) -> tuple[_Selections, Scan]:
        settings = self.settings
        gives_way = settings.current is None and settings.defaulted and installed.in_force
        names = () if gives_way else settings.policies
        selections = [select(names, installed, settings.skip_unsupported, linted=self.linted)]
        if settings.current is not None:  # What is in force may have the very typo that the proposal mends.
            selections.append(select(settings.current, installed, settings.skip_unsupported, lints=False))
        if not self.allow_empty:
            proposed, gaps = selections[0]
            require_rules(proposed, installed.gaps + gaps)
        for warning in dict.fromkeys(chain(installed.warnings, *(each.warnings for each, _ in selections))):
            self.warn(warning)
        namespaces = Namespaces(settings.namespace, settings.exclude_namespace, installed.scope)
        scan = Scan([each.policies for each, _ in selections], namespaces, self.lineage, installed.mutates)
        if any(side.mutating.rules for side in scan.sides) and not installed.in_force:
            message = "some policies change objects at admission, and this audit takes mutation to be on"
            self.warn(Problem(message, "--watch admit goes by what the cluster has on", level="warning"))
        scan.gaps += installed.gaps
        scan.images = Images() if self.keeps_images else None
        return selections, scan

    def _end(self, selections: _Selections, scan: Scan, subject: str, now: float, whole: bool, is_dump: bool) -> Audit:
        """Makes the audit of a finished scan. `whole` says that everything could be read."""
        for name in scan.namespaces.only:
            if name in scan.namespaces and name not in scan.occupied and not scan.unlisted:
                self.warn(Problem(f'found nothing to audit in namespace "{name}"', level="warning"))
        audits = []
        for side, (loaded, gaps) in zip(scan.sides, selections, strict=True):
            rules = loaded.policies.every_rule if scan.mutates else loaded.policies.rules
            audits.append(audit := Audit(scan.namespaces.describe(subject), now, rules))
            side.grouping.finish(audit, scan.parents, scan.running)
            reasons = ((rule, why_not_auditable(rule)) for rule in audit.rules)
            audit.gaps = [*scan.gaps, *(Gap("rule", rule.full_name, why) for rule, why in reasons if why), *gaps]
            audit.left_out = sorted(scan.namespaces.left_out)
            if scan.images:
                scan.images.add_to(audit.workloads, scan.parents)
        if len(audits) > 1:
            proposed, current = audits
            sides = self._side(current, self.settings.current or ()), self._side(proposed, self.settings.policies)
            return structs.replace(compare(current, proposed), compared=sides)
        audit.exceptions = exception_use(audit, loaded, scan, whole, is_dump)
        return audit

    def _side(self, audit: Audit, named: Sequence[str]) -> Compared:
        watched = (f"the cluster's {name.capitalize()} policies" for name in self.settings.watch)
        return Compared([*watched, *named], sorted({rule.policy.name for rule in audit.rules}))
