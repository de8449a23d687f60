"""The settings file at a repository's root, which holds the options of `admit check` that a team has agreed on."""

import os
from typing import Annotated, Literal

from msgspec import Meta, structs

from webhook.base.data import dig
from webhook.base.errors import InputError, Problem, raise_all
from webhook.documents import read_file
from webhook.documents.place import Place
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.model import ASSIGNMENT_FORM, KUBE_VERSION_FORM
from webhook.policy.bundled import PREFIX
from webhook.policy.model import API_VERSION, Model, Text, Texts

_NAMESPACE_FORM = r"^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$"

_Assignment = Annotated[str, Meta(pattern=ASSIGNMENT_FORM)]
_PATH_FIELDS = ("paths", "policies", "values", "cluster")


class Settings(Model, kw_only=True):
    """The options of `admit check` for a repository. Paths start at the folder of this file, .admit.yaml."""

    api_version: Literal["admit.dev/v1"]
    kind: Literal["Settings"]
    paths: Annotated[Texts, Meta(description="What to check. By default the whole repository.")] | None = None
    policies: Annotated[Texts, Meta(description="Files, folders and builtin: names, as for -p.")] | None = None
    exclude: Annotated[tuple[Text, ...], Meta(description="What to leave out, written as in .gitignore.")] = ()
    skip_unsupported: bool = False
    allow_unknown: bool = False
    no_mutation: bool = False
    namespace: Annotated[str, Meta(pattern=_NAMESPACE_FORM)] | None = None
    user: Text | None = None
    groups: tuple[Text, ...] = ()
    cluster: Annotated[tuple[Text, ...], Meta(description="Objects for rules to look up.")] = ()
    values: Annotated[tuple[Text, ...], Meta(description="Values files for charts that nothing deploys.")] = ()
    set: Annotated[tuple[_Assignment, ...], Meta(description="KEY=VALUE for those charts.")] = ()
    api_versions: Annotated[tuple[Text, ...], Meta(description="Added to charts' .Capabilities.APIVersions.")] = ()
    kube_version: Annotated[str, Meta(pattern=KUBE_VERSION_FORM)] | None = None


def read_settings(file: str) -> Settings:
    """The settings, with `paths` filled in and every path as seen from the working folder. Raises `InputError`."""
    repository = Repository(os.path.dirname(file) or ".")
    if not repository.contains(file):
        raise InputError(Problem("this link leads out of the repository", "keep the settings in the file itself", file))
    documents = read_file(file, strict=True)
    if len(documents) != 1:
        help = f"it starts with apiVersion: {API_VERSION} and kind: Settings"
        raise InputError(Problem(f"expected one document of settings, and found {len(documents)}", help, file))
    place, value = Place(documents[0]), documents[0].value
    if dig(value, ("fetch",)) is not None:
        help = "pass --fetch, so that whoever runs the check decides whether it may use the network"
        raise place.at("fetch").error("a settings file cannot switch fetching on or off", help, key=True)
    settings = place.convert(value, Settings)
    problems: list[Problem] = []
    located = {
        field: [_locate(path, place.at(field, index), repository, problems) for index, path in enumerate(paths)]
        for field in _PATH_FIELDS
        if (paths := getattr(settings, field))
    }
    raise_all(problems)
    exclude = [_anchored(pattern, repository.root) for pattern in settings.exclude]
    return structs.replace(settings, **{"paths": [repository.root], "exclude": exclude, **located})


def _locate(path: str, place: Place, repository: Repository, problems: list[Problem]) -> str:
    if path.startswith(PREFIX) and place.path[0] == "policies":
        return path
    located = os.path.normpath(os.path.join(repository.root, path))
    if os.path.isabs(path) or not repository.contains(located):
        help = "write a path from the repository's root, or give this one on the command line"
        problems.append(place.problem(f'"{path}" does not lead from the root to a place in the repository', help))
    elif not os.path.exists(located):
        problems.append(place.problem(f'there is no "{path}"', "paths start at the folder of this file"))
    # A file named "-" is not standard input.
    return os.path.join(".", located) if located == "-" else located


def _anchored(pattern: str, root: str) -> str:
    """A pattern that means the same from every working folder, since it spells out the root."""
    sign, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    at_any_depth = "" if "/" in body.rstrip("/") else "**/"
    return sign + os.path.join(os.path.abspath(root), at_any_depth + body.removeprefix("./").lstrip("/"))
