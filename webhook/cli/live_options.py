"""The options that point a check at a live cluster."""

import functools
from collections.abc import Sequence
from typing import Any, Final

from msgspec import Struct

from webhook.cli import options
from webhook.cluster.access import ClusterAccess

_REACH_A_CLUSTER: Final = ("--kubeconfig", "--context", "--in-cluster", "--watch", "--instance")


class LiveOptions(Struct):
    """The options of those names."""

    cluster: ClusterAccess
    instance: str | None
    watch: Sequence[str]
    kyverno_exceptions: Sequence[str]
    no_default_policy: bool


def live_options(command: options.Command) -> options.Command:
    """Adds the parameter `live`: a `LiveOptions`, or None unless the command line asks for a cluster."""

    @options.cluster_options(
        "Read namespaces, data and stored objects from this cluster.", "From the one this pod runs in."
    )
    @options.resource_options()
    @options.instance_option
    @functools.wraps(command)
    def with_live(**parameters: Any) -> None:
        live, given = LiveOptions(*map(parameters.pop, LiveOptions.__struct_fields__)), options.given_options()
        asked = [option for option in _REACH_A_CLUSTER if option in given]
        for option in asked:
            options.refuse_together(given, option, "--since", "--old", "--cluster")
        options.refuse_together(given, "--in-cluster", "--kubeconfig", "--context")
        options.refuse_without(given, "--watch", live.watch, "--no-default-policy")
        options.check_resource_options(given)
        if "admit" in live.watch:
            # A repository's own copy of a policy must not stand in for the cluster's, unless -p says so.
            parameters["policy"] = given.get("--policy", ())
        command(live=live if asked else None, **parameters)

    return with_live
