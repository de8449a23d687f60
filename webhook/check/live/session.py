"""One connection to a cluster for the length of a check, and the policies that it enforces."""

import asyncio
import contextlib
import time
from collections.abc import Iterator, Sequence

from msgspec import Struct

from webhook.base.errors import InputError, Problem
from webhook.check.live.reader import ClusterReader
from webhook.cluster.access import ClusterAccess
from webhook.installation.policies import Installed, read_selected, require_rules, select
from webhook.loading.loaded import Loaded


class Session(Struct):
    reader: ClusterReader
    installed: Installed

    def load(self, names: Sequence[str], skip_unsupported: bool) -> tuple[Loaded, list[Problem]]:
        """The named policies with the cluster's, and why those may not be what is enforced. Raises `InputError`."""
        installed, in_force = self.installed, self.installed.in_force
        loaded, gaps = select(names, installed, skip_unsupported)
        if not in_force:
            require_rules(loaded, gaps)
        # A resource that the webhook has rejected too makes no difference. One that only this version rejects does.
        conditions = in_force.conditions if in_force else {}
        gaps = [gap for gap in gaps if conditions.get(gap.name, {}).get("reason") != "Invalid"]
        # What is amiss with the cluster's own documents is for `admit status` to say.
        loaded.warnings = [*installed.warnings, *(loaded.warnings if names or not in_force else ())]
        if installed.mode != "enforce":
            message = f"the webhook's mode is {installed.mode}, so it denies nothing"
            loaded.warnings.append(Problem(message, level="warning"))
        return loaded, [Problem(str(gap)) for gap in (*installed.gaps, *gaps)]


@contextlib.contextmanager
def connected(
    cluster: ClusterAccess, instance: str, watch: Sequence[str], exception_namespaces: Sequence[str]
) -> Iterator[Session]:
    """Raises `InputError` if the cluster cannot be reached, or cannot say what it was asked for."""
    with asyncio.Runner() as runner:
        stack, client = contextlib.AsyncExitStack(), cluster.client()
        try:
            runner.run(stack.enter_async_context(client))
            discovery = runner.run(client.discover())
            installed = runner.run(read_selected(client, discovery, instance, watch, exception_namespaces))
            if "admit" in watch and not installed.in_force:
                raise InputError(*(gap.reason for gap in installed.gaps if gap.type == "policy"))
            # Each namespace's labels are read when one of its objects comes.
            installed.gaps = [gap for gap in installed.gaps if gap.type == "policy"]
            yield Session(ClusterReader(runner, client, discovery, time.time()), installed)
        finally:
            runner.run(stack.aclose())
