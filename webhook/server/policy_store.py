"""The policies in force: the files', which load whole or not at all, and custom resources, which load one by one."""

import asyncio
from collections.abc import Awaitable, Callable

from webhook.cluster.policy_resources import origin
from webhook.data import Object
from webhook.engine.policy_set import PolicySet
from webhook.errors import InputError
from webhook.loader import read_policies
from webhook.policy.bundled import PREFIX
from webhook.server.jobs import Files, Jobs
from webhook.server.monitor import Monitor
from webhook.server.policy_assembly import Assembly, assemble
from webhook.server.settings import Settings
from webhook.yamlio import Document, find_files


class PolicyStore:
    """Raises `InputError` if the files do not load at the start. Later compiling is done in a worker thread."""

    def __init__(self, settings: Settings, monitor: Monitor) -> None:
        self.before_change: list[Callable[[PolicySet], Awaitable[object]]] = []
        self.after_change: list[Callable[[PolicySet], object]] = []
        #: Whether a set with everything, the cluster's resources included, is in force.
        self.complete = False
        self.current = Assembly()
        self._settings = settings
        self._monitor = monitor
        self._resources: dict[str, Document] = {}
        self._said: set[str] = set()
        self._changing = asyncio.Lock()
        paths = [source for source in settings.policies if not source.startswith(PREFIX)]
        self._files = Files(lambda: find_files(paths)) if paths else None
        self._files_broken = False
        self._documents, self.current = self._load_files()
        monitor.conditions["policies"] = lambda: self.complete

    async def start(self, jobs: Jobs) -> None:
        if not self._settings.watch:
            await self._publish(self.current)
        jobs.start("reload policies", self._reload_files)

    async def set_resources(self, written: dict[str, Object]) -> None:
        """All the custom resources, by origin, the oldest first."""
        async with self._changing:
            known = self._resources
            resources = {
                key: known[key] if key in known and known[key].value == obj else Document.of(obj, key)
                for key, obj in written.items()
            }
            if resources != known or not self.complete:
                assembly = await asyncio.to_thread(self._assemble, self._documents, resources)
                self._resources = resources
                await self._publish(assembly)

    def try_out(self, written: Object) -> tuple[Document, Assembly]:
        """What would be in force with this resource too. Changes nothing."""
        document = Document.of(written, origin(written))
        others = {key: other for key, other in self.current.accepted.items() if key != document.file}
        return document, self._assemble(self._documents, {**others, document.file: document})

    def _assemble(self, documents: list[Document], resources: dict[str, Document]) -> Assembly:
        return assemble(documents, resources, self.current, self._settings.skip_unsupported)

    def _load_files(self) -> tuple[list[Document], Assembly]:
        documents = read_policies(self._settings.policies)
        assembly = self._assemble(documents, self._resources)
        if not assembly.policies.rules and not self._settings.watch:
            raise InputError(*assembly.warnings, f"no policies in {', '.join(self._settings.policies)}")
        return documents, assembly

    async def _reload_files(self) -> None:
        if self._files is None:
            return
        async for _ in self._files.changes():
            async with self._changing:
                try:
                    documents, assembly = await asyncio.to_thread(self._load_files)
                except InputError as error:
                    self._files_broken = True
                    self._monitor.reloaded("policies", str(error))
                    continue
                if self._files.read_whole():
                    self._documents, self._files_broken = documents, False
                    if self.complete:
                        await self._publish(assembly)

    async def _publish(self, assembly: Assembly) -> None:
        policies, monitor = assembly.policies, self._monitor
        for prepare in self.before_change:
            await prepare(policies)
        self.current, self.complete = assembly, True
        for notify in self.after_change:
            notify(policies)
        warnings = [str(warning) for warning in assembly.warnings]
        for key, error in assembly.errors.items():
            if error not in self._said:
                monitor.log.event("policy_rejected", resource=key, error=error)
        for warning in warnings:
            if warning not in self._said:
                monitor.log.event("policy_warning", warning=warning)
        self._said = {*warnings, *assembly.errors.values()}
        count = len({rule.policy.name for rule in policies.rules})
        monitor.policies.set(count)
        monitor.rejected.set(len(assembly.errors))
        monitor.reloaded(
            "policies", healthy=not self._files_broken, policies=count, exceptions=len(policies.exemptions)
        )
