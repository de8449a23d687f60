"""Remembering what short texts parse to. A cluster repeats few quantities, images and patterns, many times."""

from collections.abc import Callable
from typing import Any, Final, TypeVar

_T = TypeVar("_T")
_LONGEST: Final = 400


class _Memo(dict[Any, Any]):
    __slots__ = ("compute", "size")
    compute: Callable[[Any], Any]
    size: int

    def __missing__(self, key: Any) -> Any:
        value = self.compute(key)
        if type(key) is not str or len(key) <= _LONGEST:
            if len(self) >= self.size:
                self.clear()
            self[key] = value
        return value


def memoize(compute: Callable[[Any], _T], size: int = 2048) -> Callable[[Any], _T]:
    """A pure function of one scalar, at the cost of a dict lookup when it has seen the scalar lately.

    Unlike `lru_cache` it keeps no long text, so requests cannot fill memory through it. 1, 1.0 and True are one key.
    """
    memo = _Memo()
    memo.compute, memo.size = compute, size
    return memo.__getitem__
