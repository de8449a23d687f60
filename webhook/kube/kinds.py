"""The built-in kinds, and what can be told of any kind from its name."""

from typing import Final

from webhook.kube.schema.table import KINDS

#: Whether each built-in (group, kind) is namespaced.
NAMESPACED: Final = {key: each.namespaced for key, each in KINDS.items()}
#: The group of each built-in kind. `Event` is the core one.
GROUP_OF: Final = {kind: group for group, kind in sorted(KINDS, reverse=True)}
#: The kind of each built-in (group, resource).
KIND_OF: Final = {(each.group, each.resource): each.kind for each in KINDS.values()}


def plural(kind: str) -> str:
    """The resource name of a built-in kind, and by convention of a custom one."""
    if kind in GROUP_OF:
        return KINDS[GROUP_OF[kind], kind].resource
    name = kind.lower()
    if name.endswith(("s", "x", "ch", "sh")):
        return name + "es"
    return name[:-1] + "ies" if name.endswith("y") and name[-2:-1] not in "aeiou" else name + "s"


def split_api_version(api_version: str) -> tuple[str, str]:
    """The group and the version."""
    group, _, version = api_version.rpartition("/")
    return group, version


def join_api_version(group: str, version: str) -> str:
    return f"{group}/{version}" if group else version
