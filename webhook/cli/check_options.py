"""The options that say what to check and against what, which come from the command line and the settings file."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, Final

import click
from click.core import ParameterSource
from msgspec import Struct

from webhook.base.errors import InputError, Problem
from webhook.cli.live_options import LiveOptions, live_options
from webhook.cli.options import Command, combined, given_options, policy_options, refuse_together, registry_option
from webhook.cli.request_options import RequestOptions, request_options
from webhook.manifests.repository.files.tree import SETTINGS_FILE, Repository
from webhook.manifests.repository.model import ASSIGNMENT_FORM, KUBE_VERSION_FORM, RenderOptions

#: The parameters whose key in the settings has another name.
_KEY_OF: Final = {"policy": "policies", "sets": "set"}


class CheckOptions(Struct, kw_only=True):
    """The options of those names, with the settings filled in."""

    paths: Sequence[str]
    policy: Sequence[str]
    skip_unsupported: bool
    allow_unknown: bool
    registry: bool
    no_mutation: bool
    exclude: Sequence[str]
    since: str | None
    #: With `--changed`, the arguments. `paths` are then those of the settings, or the repository's root.
    changed: Sequence[str] | None
    request: RequestOptions
    live: LiveOptions | None
    rendering: RenderOptions
    settings_file: str | None


def check_options(command: Command) -> Command:
    """Adds the argument PATH and all the options that bear on verdicts, as one `CheckOptions` named `options`."""

    @functools.wraps(command)
    def as_one(request: RequestOptions, api_versions: Sequence[str], **parameters: Any) -> None:
        rendering = RenderOptions(
            namespace=request.namespace,
            api_versions=tuple(version for each in api_versions for version in each.split(",")),
            **{name: parameters.pop(name) for name in ("values", "sets", "kube_version", "fetch")},
        )
        own = {name: parameters.pop(name) for name in CheckOptions.__struct_fields__ if name in parameters}
        command(options=CheckOptions(request=request, rendering=rendering, **own), **parameters)

    return combined(
        click.argument("paths", metavar="[PATH]...", nargs=-1),
        policy_options,
        click.option("--exclude", metavar="GLOB", multiple=True, help="Leave out paths, as in .gitignore. Repeatable."),
        click.option("--since", metavar="REF", help="Take this git commit's objects as the old ones."),
        click.option("--changed", is_flag=True, help="The paths are changed files: check what they reach."),
        click.option("--no-settings", is_flag=True, help=f"Ignore the repository's {SETTINGS_FILE}."),
        _with_settings,
        request_options,
        live_options,
        _render_options,
        registry_option,
        click.option("--allow-unknown", is_flag=True, help="Accept fields, kinds and versions unknown to Admit."),
        click.option("--no-mutation", is_flag=True, help="Judge objects as written, as if mutation were off."),
    )(as_one)


def _of_form(form: str, example: str) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """A callback that refuses an option's value, or any of its values, unless it matches `form`."""

    def check(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
        values = value if parameter.multiple else [value]
        if value and not all(re.match(form, each) for each in values):
            raise click.BadParameter(f"write it like {example}")
        return value

    return check


_render_options = combined(
    click.option(
        "--values",
        metavar="FILE",
        type=click.Path(exists=True, dir_okay=False),
        multiple=True,
        help="A values file for the charts that nothing deploys.",
    ),
    click.option(
        "--set",
        "sets",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_of_form(ASSIGNMENT_FORM, "image.tag=2"),
        help="A value for those charts, as in helm.",
    ),
    click.option("--api-versions", metavar="GROUP/VERSION", multiple=True, help="An API that charts can count on."),
    click.option(
        "--kube-version",
        metavar="VERSION",
        default="",
        callback=_of_form(KUBE_VERSION_FORM, "1.34"),
        help="The Kubernetes version that charts see.",
    ),
    click.option("--fetch", is_flag=True, help="Pull remote charts and bases into a cache."),
)


def _with_settings(command: Command) -> Command:
    """Fills in the parameters that the command line leaves out."""

    @functools.wraps(command)
    def with_settings(paths: Sequence[str], changed: bool, no_settings: bool, **parameters: Any) -> None:
        refuse_together(given_options(), "--since", "--old", "--operation")
        if changed and "-" in paths:
            raise click.UsageError("--changed takes the names of files, and not standard input")
        roots = [each.root for each in Repository.all_around([path for path in paths if path != "-"] or ["."])]
        file = None if no_settings else _settings_file(roots)
        if not (paths or file or changed or parameters["since"] is not None):
            name = click.get_current_context().info_name
            raise click.UsageError(f"Give a PATH, as in `admit {name} .`, or keep the options in {SETTINGS_FILE}.")
        settled = settings_not_overridden(file) if file else {}
        # Later patterns win.
        settled["exclude"] = [*settled.get("exclude", ()), *parameters["exclude"]]
        everything = settled.pop("paths", roots)
        scope = paths if paths and not changed else everything
        command(paths=scope, changed=paths if changed else None, settings_file=file, **parameters | settled)

    return with_settings


def settings_not_overridden(file: str) -> dict[str, Any]:
    """By parameter, the values in a settings file that the command line does not replace. Raises `InputError`."""
    from webhook.check.settings import read_settings  # Its model is slow to make.

    settings, context = read_settings(file), click.get_current_context()
    return {
        name: value
        for name in context.params
        if (value := getattr(settings, _KEY_OF.get(name, name), None))
        and (name in ("paths", "exclude") or context.get_parameter_source(name) != ParameterSource.COMMANDLINE)
    }


def _settings_file(roots: Sequence[str]) -> str | None:
    """That of the repositories at `roots`, or else that of the working folder's."""
    for folders in (roots, [Repository.around(["."]).root]):
        files = [file for folder in folders if os.path.lexists(file := os.path.normpath(f"{folder}/{SETTINGS_FILE}"))]
        if len(files) > 1:
            help = "check each by itself, or pass --no-settings"
            raise InputError(Problem(f"the paths have different settings: {', '.join(files)}", help))
        if files:
            return files[0]
        for folder in folders:
            # To pass over it would be to check by the default policies, and not by the team's.
            if os.path.isfile(misnamed := os.path.normpath(f"{folder}/.admit.yml")):
                raise InputError(Problem(f"the settings are read only from {SETTINGS_FILE}", "rename it", misnamed))
    return None
