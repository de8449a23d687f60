"""One check of some paths, from gathering their objects to the report."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from webhook.check.run import Checker
from webhook.manifests.gathered import Inputs
from webhook.manifests.inputs import gather
from webhook.manifests.repository.model import Renderer, RenderOptions
from webhook.reports.terminal import Progress


class Job(Struct):
    """What to check, and how."""

    paths: Sequence[str]
    exclude: Sequence[str]
    rendering: RenderOptions
    #: Rules look up other objects among the inputs, so a checker is made for them.
    checker_for: Callable[[Inputs], Checker]
    #: Stands in for `render`, so that a job that runs several times can keep its builds.
    renderer: Renderer | None = None

    def gather(self, changed: Sequence[str] | None = None, renderer: Renderer | None = None) -> Inputs:
        with Progress() as progress:
            return gather(
                self.paths,
                self.rendering,
                exclude=self.exclude,
                changed=changed,
                renderer=renderer or self.renderer,
                progress=progress.show,
            )
