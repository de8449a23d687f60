"""Runs the checks that a fix needs: of the paths given, and of the other entry points that read the same files."""

import os
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import structs

from webhook.base.errors import InputError, Problem
from webhook.check.job import Job
from webhook.check.run import Checker
from webhook.fix.advice import Adviser
from webhook.fix.carry import Carried
from webhook.fix.model import Pass, Step, advised
from webhook.kube.workloads import POD_PATHS
from webhook.manifests.gathered import Inputs
from webhook.manifests.pieces import EntryContext, Piece
from webhook.manifests.repository.files.tree import Repository, marked_root
from webhook.manifests.repository.model import Build, Output, Renderer, RenderOptions, package_of
from webhook.reports.model import ObjectReport, Report
from webhook.reports.record import ObjectName

Run = Callable[[Job], tuple[Report, list[Problem]]]


class Passes:
    """Checks with advice. `run` runs a job as `admit check` would, and `is_partial` says that it judges only a part.

    `is_offline` says that the results depend on the files alone, and not on a cluster or an earlier commit.
    """

    def __init__(self, job: Job, run: Run, adviser: Adviser, is_partial: bool, is_offline: bool) -> None:
        self._plain, self._run, self._adviser, self._is_offline = job, run, adviser, is_offline
        self._job = structs.replace(job, renderer=self._render)
        self._builds: Renderer | None = None
        self._entries: dict[str, EntryContext] = {}
        self._unbuilt: dict[str, str] = {}
        #: Those of the latest check of the paths.
        self.warnings: list[Problem] = []
        #: Whether work may be shared among processes.
        self.forks = True
        #: Whether `admit check` would predict a mutation. These checks never do: fixes are for objects as written.
        self.mutates = False
        #: Is given the objects of a check of the paths as they come, while the workers are still busy.
        self.on_share: Callable[[Sequence[ObjectReport]], None] = lambda objects: None
        self._reads_objects = False
        paths = [path for path in job.paths if path != "-"]
        roots = [each.root for each in Repository.all_around(paths) if _is_repository(each.root)]
        is_whole = not (is_partial or job.exclude) and {*map(os.path.realpath, roots)} <= {
            *map(os.path.realpath, paths)
        }
        self._roots = [] if is_whole else roots

    def of_paths(self, before: Pass | None = None, steps: Sequence[Step] = ()) -> Pass:
        """The check of the paths. If only these `steps` were made since an earlier one, it builds on that."""
        self._entries, self._unbuilt = {}, {}
        carried = Carried(before, steps) if before and self._is_offline else None
        pieces: list[Piece] = []
        looked_up = {*before.looked_up} if before else set()

        def checker_for(inputs: Inputs) -> Checker:
            pieces.extend(inputs.pieces)
            inputs.looked_up = looked_up
            if carried:
                carried.spare(inputs)
            return self._checker_for(inputs)

        report, self.warnings = self._run(structs.replace(self._job, checker_for=checker_for))
        if carried:
            carried.add_to(report)
        return Pass(report, advised(report), self._entries, self._unbuilt, pieces, looked_up)

    def of_readers(self, files: Sequence[str], steps: Sequence[Step]) -> Pass | None:
        """The check of all in the repository that may read the files that some steps edit. None if there is no need."""
        if not self._roots:
            return None
        self._entries, self._unbuilt = {}, {}
        job = structs.replace(self._job, paths=self._roots, exclude=())
        if any(self._may_be_looked_up(step.subject.checked.resource) for step in steps):
            inputs = job.gather()
        else:
            inputs = job.gather(files)
            inputs.judge_only([piece for piece in inputs.pieces if piece.entry.name])
        if not (inputs.pieces or self._unbuilt):
            return None
        report = structs.replace(self._checker_for(inputs), advise=self._adviser.advise_built, on_share=None).run(
            inputs
        )
        return Pass(report, advised(report), self._entries, self._unbuilt)

    def _may_be_looked_up(self, resource: ObjectName) -> bool:
        """Namespaces, classes and the like bear on other objects under any policy, and workloads only if one asks."""
        return (resource.group, resource.kind) not in POD_PATHS or self._reads_objects

    def _checker_for(self, inputs: Inputs) -> Checker:
        self._entries |= {piece.entry.name: piece.entry for piece in inputs.pieces}
        checker = self._plain.checker_for(inputs)
        self.forks = checker.forks
        self._reads_objects = any(rule.sources or rule.calls_api for rule in checker.policies.rules)
        self.mutates = checker.mutates and bool(checker.policies.mutating.rules)
        counts = Counter(piece.chunk.file for piece in inputs.all_pieces)
        adviser = structs.replace(self._adviser, lone_files={file for file, count in counts.items() if count == 1})
        # With mutation, another check gives the results that are shown.
        count = adviser.room.counter() if adviser.room and not self.mutates else None

        def on_share(objects: Sequence[ObjectReport]) -> None:
            if count:
                count(objects)
            self.on_share(objects)

        return structs.replace(checker, advise=adviser.advise, on_share=on_share, mutates=False)

    def _render(self, build: Build, repository: Repository, options: RenderOptions) -> Output:
        """Builds again only what has changed, and notes what a build that fails would read."""
        from webhook.check.since.builds import SharedBuilds  # Plain files save these imports.
        from webhook.manifests.repository.render import sources_of

        self._builds = self._builds or SharedBuilds(str).render
        try:
            return self._builds(build, repository, options)
        except InputError:
            sources = map(os.path.realpath, sources_of(build, repository))
            self._unbuilt.update(dict.fromkeys(sources, package_of(build) or "a chart"))
            raise


def _is_repository(root: str) -> bool:
    """With nothing to mark it, a root is the working folder, which may be one that holds everything."""
    return bool(marked_root(root)) or os.path.realpath(root) not in (os.sep, os.path.realpath(os.path.expanduser("~")))
