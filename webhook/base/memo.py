"""Small caches. A cluster repeats the same few kinds, quantities, images and patterns many times."""

from collections.abc import Callable
from typing import Any, Final, TypeVar

_K = TypeVar("_K")
_V = TypeVar("_V")
_LONGEST_KEY: Final = 400


class BoundedCache(dict[_K, _V]):
    """A dict that empties itself when full, so that a hit costs one dict lookup. Add entries with `keep`."""

    __slots__ = ("size",)

    def __init__(self, size: int) -> None:
        self.size = size

    def keep(self, key: _K, value: _V) -> _V:
        """Store `value` and return it. A long string is never kept as a key, so requests cannot fill memory."""
        if not isinstance(key, str) or len(key) <= _LONGEST_KEY:
            if len(self) >= self.size:
                self.clear()
            self[key] = value
        return value


class _Memo(BoundedCache[Any, Any]):
    __slots__ = ("compute",)
    compute: Callable[[Any], Any]

    def __missing__(self, key: Any) -> Any:
        return self.keep(key, self.compute(key))


def memoize(compute: Callable[[Any], _V], size: int = 2048) -> Callable[[Any], _V]:
    """Put a `BoundedCache` in front of a pure function of one hashable argument. 1, 1.0 and True are one key."""
    memo = _Memo(size)
    memo.compute = compute
    return memo.__getitem__
