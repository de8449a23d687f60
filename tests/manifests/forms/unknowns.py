"""What it means for an object with unknowns to be true to a real one."""

from webhook.base.data import OTHER_KEYS, Unknown


def contradictions(partial, real, path=()):
    """Each place where `partial` claims something that `real` does not bear out."""
    if type(partial) is Unknown:
        return []
    if type(partial) is dict and (type(real) is dict or (real is None and _may_be_absent(partial))):
        real = real or {}
        keys = partial.keys() - {OTHER_KEYS} if OTHER_KEYS in partial else partial.keys() | real.keys()
        return [found for key in keys for found in contradictions(partial.get(key), real.get(key), (*path, key))]
    if type(partial) is list and (type(real) is list or (real is None and _may_be_absent(partial))):
        real = real or []
        known = [item for item in partial if type(item) is not Unknown]
        if len(known) == len(partial) == len(real):
            pairs = enumerate(zip(partial, real, strict=True))
            return [found for index, pair in pairs for found in contradictions(*pair, (*path, index))]
        rest = iter(real)
        if len(known) < len(partial) and all(any(not contradictions(k, item) for item in rest) for k in known):
            return []
    elif type(partial) is type(real) and partial == real:
        return []
    return [(path, partial, real)]


def _may_be_absent(partial):
    return all(type(item) is Unknown for item in (partial.values() if type(partial) is dict else partial))


def show(value):
    """With "?" for each unknown, and "..." for the key of other keys."""
    if type(value) is dict:
        return {"..." if key is OTHER_KEYS else key: show(item) for key, item in value.items()}
    return [*map(show, value)] if type(value) is list else "?" if type(value) is Unknown else value
