"""Which lists a strategic merge patch merges, and by which field of their items."""

from functools import cache, lru_cache

from webhook.kube.kinds import split_api_version
from webhook.kube.schema.table import KINDS, definition_of

_definition = cache(definition_of)


def type_of_kind(api_version: str, kind: str) -> str:
    """The name of a built-in kind's type. A beta version merges as a stable one does. Empty for a custom kind."""
    group, version = split_api_version(api_version)
    types = KINDS[group, kind].types if (group, kind) in KINDS else {}
    return types.get(version) or next(iter(types.values()), "")


@lru_cache(maxsize=4096)
def merge_field(type_name: str, key: str) -> tuple[str, str | None]:
    """The type of a field or of its items, and its merge key: empty for scalars, and None if a patch replaces it."""
    # The names of scalars and maps have no dot.
    if "." not in type_name or type_name[0] == "{":
        return "", None
    definition = _definition(type_name)
    field_type = definition.status if key == "status" and definition.status else definition.fields.get(key, "")
    return field_type.strip("[?"), definition.merge_keys.get(key)
