"""Runs builds side by side, and equal ones only once."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Final

from webhook.base.errors import InputError
from webhook.manifests.repository.graph.survey import Survey
from webhook.manifests.repository.model import Build, Output, Renderer, RenderOptions, key_of, package_of
from webhook.manifests.repository.render import render, sources_of

#: A container may see far more cores than it has memory for.
_MAX_AT_ONCE: Final = 16


class Builds:
    """The outputs and sources of one repository's builds."""

    def __init__(
        self, survey: Survey, options: RenderOptions, renderer: Renderer | None, progress: Callable[[str], None]
    ) -> None:
        self.repository, self.options = survey.repository, options
        self._real, self._render, self._progress = survey.real, renderer or render, progress
        self._outputs: dict[str, Output | InputError] = {}
        self._sources: dict[str, frozenset[str]] = {}

    def sources(self, build: Build) -> frozenset[str]:
        """The real paths of the files and folders that a build reads."""
        if (key := key_of(build)) not in self._sources:
            paths = [*sources_of(build, self.repository), package_of(build)]
            self._sources[key] = frozenset(self._real[path] for path in paths if path)
        return self._sources[key]

    def run(self, builds: Iterable[Build]) -> list[Output | InputError]:
        """The output of each build. No thread outlives the call, so the process can fork afterwards."""
        keyed = [(key_of(build), build) for build in builds]
        new = {key: build for key, build in keyed if key not in self._outputs}
        total = len(self._outputs) + len(new)
        # One more than the cores keeps them busy while a thread waits for its turn to prepare a build.
        pool = ThreadPoolExecutor(min((os.cpu_count() or 1) + 1, _MAX_AT_ONCE))
        try:
            # The largest go first, so that none is left to run alone at the end.
            order = sorted(new, key=lambda key: -len(self.sources(new[key])))
            futures = {pool.submit(self._run_one, new[key]): key for key in order}
            for future in as_completed(futures):
                self._outputs[futures[future]] = future.result()
                self._progress(f"Building: {len(self._outputs):,} of {total:,}")
        finally:
            pool.shutdown(cancel_futures=True)
        return [self._outputs[key] for key, _ in keyed]

    def _run_one(self, build: Build) -> Output | InputError:
        try:
            return self._render(build, self.repository, self.options)
        except InputError as error:
            return error
