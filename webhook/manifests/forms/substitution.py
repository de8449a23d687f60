"""Replaces the text in an object, as filling in its variables does."""

from collections.abc import Callable

from webhook.base.data import JSON, OTHER_KEYS, Object, Path, Unknown


def substituted(
    value: JSON, path: Path, for_value: Callable[[str, Path], JSON], for_key: Callable[[str, Path], str | Unknown]
) -> JSON:
    """A copy of the value at `path`, with each string and each key replaced. An unknown key may be any key."""
    if type(value) is list:
        return [substituted(item, (*path, index), for_value, for_key) for index, item in enumerate(value)]
    if type(value) is not dict:
        return for_value(value, path) if type(value) is str else value
    result: Object = {}
    for written, item in value.items():
        key = written if written is OTHER_KEYS else for_key(written, path)
        if isinstance(key, Unknown):
            result[OTHER_KEYS] = key
        else:
            result[key] = substituted(item, (*path, key), for_value, for_key)
    return result
