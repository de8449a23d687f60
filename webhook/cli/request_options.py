"""The options that say how manifests reach a cluster, shared by the commands that make up requests."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import click
from msgspec import Struct

from webhook.base.data import Object
from webhook.cli.options import Command, valid_names
from webhook.engine.lookups import ImageLookups
from webhook.manifests import OfflineLookups, Scenario, load_objects
from webhook.manifests.gathered import Inputs
from webhook.manifests.pieces import EntryContext
from webhook.manifests.simulate.requests import OPERATIONS


class RequestOptions(Struct):
    namespace: str
    operation: str | None
    old: tuple[str, ...]
    user: str
    groups: tuple[str, ...]
    cluster: tuple[str, ...]

    def scenario(self, alongside: Callable[[str], Iterable[Object]]) -> Scenario:
        """Reads the files that the options name. `alongside` gives the objects of a kind among the inputs."""
        stored = [manifest.value for manifest in load_objects(self.cluster, empty_lists=True)]
        lookups = OfflineLookups(stored, alongside=alongside, namespace=self.namespace)
        old = load_objects(self.old)
        return Scenario(lookups, operation=self.operation or "", old=old, user=self.user, groups=self.groups)

    def scenarios(self, inputs: Inputs, images: ImageLookups | None = None) -> Callable[[EntryContext], Scenario]:
        """Gives the scenario of each entry point, in which it can look up only what goes to its own cluster."""
        base = self.scenario(lambda kind: ())
        base.lookups.images = images or base.lookups.images

        @functools.cache
        def scenario_for(entry: EntryContext) -> Scenario:
            return base.beside(functools.partial(inputs.of_kind, entry=entry), entry.namespace)

        return scenario_for


def request_options(command: Command) -> Command:
    """Adds the parameter `request`, a `RequestOptions`."""

    @click.option(
        "-n",
        "--namespace",
        default="default",
        metavar="NAME",
        callback=valid_names,
        help="For objects that name none, and charts.",
    )
    @click.option(
        "--operation",
        type=click.Choice(OPERATIONS, case_sensitive=False),
        help="By default UPDATE for the objects that --old has, and CREATE for the others.",
    )
    @click.option("--old", metavar="PATH", multiple=True, help="The objects as they were before an update.")
    @click.option("--user", metavar="NAME", default="", help="Who sends the request.")
    @click.option("--group", "groups", metavar="NAME", multiple=True, help="A group of that user.")
    @click.option("--cluster", metavar="PATH", multiple=True, help="Other objects, for rules to look up.")
    @functools.wraps(command)
    def with_request(**parameters: Any) -> None:
        request = RequestOptions(*map(parameters.pop, RequestOptions.__struct_fields__))
        if request.operation == "UPDATE" and not request.old:
            raise click.UsageError("--operation UPDATE needs --old, with the objects as they were before.")
        command(request=request, **parameters)

    return with_request
