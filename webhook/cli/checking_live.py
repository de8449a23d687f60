"""From `CheckOptions` to a checker that reads a live cluster."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from webhook.base.errors import Problem
from webhook.check.live.checker import LiveChecker
from webhook.check.live.lookups import ClusterLookups
from webhook.check.live.session import connected
from webhook.check.run import Checker
from webhook.cli.check_options import CheckOptions
from webhook.cli.live_options import LiveOptions
from webhook.loading.load import DEFAULT_POLICIES
from webhook.loading.loaded import Loaded
from webhook.manifests import Scenario
from webhook.manifests.gathered import Inputs
from webhook.manifests.pieces import EntryContext

if TYPE_CHECKING:
    from webhook.registry.lookups.background import BackgroundImages


@contextlib.contextmanager
def live_checkers(
    options: CheckOptions, live: LiveOptions, explain: bool, images: "BackgroundImages | None"
) -> Iterator[tuple[Loaded, Callable[[Inputs], Checker]]]:
    """The policies, and what makes a checker for some inputs. Both last as long as the connection."""
    request = options.request
    names = options.policy or (() if live.no_default_policy or "admit" in live.watch else DEFAULT_POLICIES)
    with connected(live.cluster, live.instance or "", live.watch, live.kyverno_exceptions) as session:
        loaded, gaps = session.load(names, options.skip_unsupported)
        if request.cluster:
            message = "the settings' `cluster` is not used, since rules look up the cluster's own objects"
            loaded.warnings.append(Problem(message, level="warning"))

        def checker_for(inputs: Inputs) -> Checker:
            @functools.cache
            def scenario_for(entry: EntryContext) -> Scenario:
                alongside = functools.partial(inputs.of_kind, entry=entry)
                lookups = ClusterLookups(session.reader, alongside, entry.namespace or request.namespace)
                lookups.images = images or lookups.images
                return Scenario(lookups, operation=request.operation or "", user=request.user, groups=request.groups)

            return LiveChecker(
                loaded.policies.for_admission(),
                scenario_for,
                explain,
                options.allow_unknown,
                forks=False,
                images=images,
                mutates=session.installed.mutates and not options.no_mutation,
                reader=session.reader,
                installed=session.installed,
                gaps=gaps,
            )

        yield loaded, checker_for
