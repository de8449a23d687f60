"""The policies in force: the files', which load whole or not at all, and custom resources, which load one by one."""

import asyncio
from collections.abc import Awaitable, Callable

from webhook.base.data import Object
from webhook.base.errors import InputError, Problem
from webhook.cluster.recorded import Setup, digest_of
from webhook.daemon.file_watcher import Files
from webhook.daemon.jobs import Jobs, Signal
from webhook.daemon.monitor import Monitor
from webhook.documents import Document, find_files
from webhook.documents.files import read_bytes
from webhook.engine.policy_set import PolicySet
from webhook.loading.compile import compile_documents
from webhook.loading.exception_changes import exception_status, with_exceptions_changed
from webhook.loading.load import files_behind, read_policies
from webhook.loading.loaded import Linted, Loaded, as_written
from webhook.policy.bundled import PREFIX
from webhook.server.settings import Settings


class PolicyStore:
    """Keeps the policy set current, and tells listeners of each change. Reloads are compiled in a worker thread.

    Files that do not load at the start raise `InputError`, unless the cluster may have a record of their last good set.
    Then `files_error` is set, and `fall_back` must be called.
    """

    def __init__(self, settings: Settings, monitor: Monitor) -> None:
        self.before_change: list[Callable[[PolicySet], Awaitable[object]]] = []
        #: Sent after `current` is published.
        self.changed = Signal()
        #: Whether a set with everything, the cluster's resources included, is in force.
        self.complete = False
        self.current = Loaded()
        #: The documents of the last set of files that loaded.
        self.files: list[Document] = []
        #: A digest of each file of that set.
        self.contents: tuple[str, ...] = ()
        #: Why the files as they are now do not load.
        self.files_error: InputError | None = None
        self._settings = settings
        self._monitor = monitor
        self._resources: dict[str, Document] = {}
        self._last_good: dict[str, Document] = {}
        self._said: set[str] = set()
        self._linted: Linted = {}
        #: Lint's warnings for `files`.
        self._lint_warnings: list[Problem] = []
        self._changing = asyncio.Lock()
        self._paths = paths = [source for source in settings.policies if not source.startswith(PREFIX)]
        self._watched = Files(lambda: files_behind(paths)) if paths else None
        try:
            self.files, self.contents, self.current, self._lint_warnings = self._load_files()
        except InputError as error:
            if not settings.webhook_config:
                raise
            self.files_error = error
        monitor.conditions["policies"] = lambda: self.complete

    def fall_back(self, recorded: Setup | None) -> None:
        """Start from the recorded files in place of the broken ones. Raises `files_error` if that cannot be done."""
        assert self.files_error
        if recorded is None:
            raise self.files_error
        self.files, self.contents = recorded.documents(), recorded.contents
        try:
            self.current = self._compile(self.files, {})
        except InputError:
            raise self.files_error from None
        self._monitor.reloaded("policies", str(self.files_error))

    async def start(self, jobs: Jobs) -> None:
        if not self._settings.watch:
            await self._publish(self.current)
        jobs.start("reload policies", self._reload_files)

    async def set_resources(self, origins: list[str], written: dict[str, Object], last_good: dict[str, Object]) -> None:
        """Load the custom resources at `origins`, the oldest first. `written` has those that may have changed.

        `last_good` has the last good versions that are known and may be needed.
        """
        async with self._changing:
            old, before = self._resources, self._last_good
            new = {key: each for key, each in _documents(written, old).items() if each is not old.get(key)}
            self._last_good = _documents(last_good, new, old, before)
            other_stand_in = any(self._last_good.get(key) is not before.get(key) for key in self.current.errors)
            whole = other_stand_in or not self.complete
            if new or whole or origins != list(old):
                resources = {key: new.get(key) or old[key] for key in origins}
                changed = [*new, *(key for key in old if key not in resources)]
                loaded = await asyncio.to_thread(self._load_resources, resources, [] if whole else changed)
                self._resources = resources
                await self._publish(loaded)

    def _load_resources(self, resources: dict[str, Document], changed: list[str]) -> Loaded:
        """With nothing named as `changed`, all are loaded."""
        loaded = with_exceptions_changed(self.current, resources, changed, self._settings.mutate) if changed else None
        return loaded or self._compile(self.files, resources)

    def try_out(self, document: Document) -> Loaded:
        """Load a resource's document with as much of the set as bears on it, or it on that. Changes nothing."""
        current = self.current
        if status := exception_status(current, document):
            return Loaded(statuses=[status])
        left_out = {document.file, *current.resource_exceptions}
        others = {key: other for key, other in current.accepted.items() if key not in left_out}
        return self._compile(self.files, {**others, document.file: document})

    def _compile(self, documents: list[Document], resources: dict[str, Document]) -> Loaded:
        return compile_documents(
            documents,
            resources=resources,
            last_good=self._last_good,
            skip_unsupported=self._settings.skip_unsupported,
            cache=self.current.cache,
            # Files must load before any resource is known.
            files_stand_alone=True,
            mutation=self._settings.mutate,
            earlier=self.current,
        )

    def _load_files(self) -> tuple[list[Document], tuple[str, ...], Loaded, list[Problem]]:
        # A document that is as it was keeps its identity, and so is not compiled again.
        unchanged = {as_written(each): each for each in self.files}
        documents = [unchanged.pop(as_written(each), each) for each in read_policies(self._settings.policies)]
        loaded = self._compile(documents, self._resources)
        if not loaded.policies.every_rule and not self._settings.watch:
            raise InputError(*loaded.warnings, f"no policies in {', '.join(self._settings.policies)}")
        warnings = []
        if own := loaded.own_policies(documents):
            from webhook.lint.at_load import lint_at_load  # Bundled policies and Kyverno's save its memory.

            warnings = lint_at_load(own, self._paths, self._linted)
        return documents, tuple(digest_of(read_bytes(file)) for file in find_files(self._paths)), loaded, warnings

    async def _reload_files(self) -> None:
        if self._watched is None:
            return
        async for _ in self._watched.changes():
            async with self._changing:
                try:
                    documents, contents, loaded, warnings = await asyncio.to_thread(self._load_files)
                except InputError as error:
                    self.files_error = error
                    self._monitor.reloaded("policies", str(error))
                    continue
                if self._watched.read_whole():
                    self.files, self.contents, self.files_error = documents, contents, None
                    self._lint_warnings = warnings
                    if self.complete:
                        await self._publish(loaded)

    async def _publish(self, loaded: Loaded) -> None:
        policies, monitor = loaded.policies, self._monitor
        for prepare in self.before_change:
            await prepare(policies)
        self.current, self.complete = loaded, True
        self.changed.send()
        warnings = [str(warning) for warning in (*loaded.warnings, *self._lint_warnings)]
        for key, error in loaded.errors.items():
            if error not in self._said:
                monitor.log.event("policy_rejected", resource=key, error=error)
        for warning in warnings:
            if warning not in self._said:
                monitor.log.event("policy_warning", warning=warning)
        self._said = {*warnings, *loaded.errors.values()}
        count = len({rule.policy.name for rule in policies.every_rule})
        monitor.policies.set(count)
        monitor.rejected.set(len(loaded.errors))
        monitor.reloaded("policies", healthy=not self.files_error, policies=count, exceptions=len(policies.exceptions))


def _documents(values: dict[str, Object], *known: dict[str, Document]) -> dict[str, Document]:
    """A document for each value. One that is `known` keeps its old document, and so is not compiled again."""
    documents = {}
    for key, value in values.items():
        same = (each[key] for each in known if key in each and each[key].value == value)
        documents[key] = next(same, None) or Document(value, key)
    return documents
