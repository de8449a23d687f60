"""Builds one Python function. Text from a policy is bound as data, and never becomes source."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType
from typing import Any, Final

from msgspec import UNSET, Struct

from webhook.base.data import JSON, type_name
from webhook.expr.errors import ExpressionError
from webhook.expr.values import ANY, Types

BOOLEAN: Final[Types] = frozenset({"boolean"})
#: Python takes about 3 KB for each line while it compiles.
_MAX_LINES: Final = 15_000
#: Many rules make the same short code. Long code is not kept, or trying out policies could fill memory.
_CACHED_LINES: Final = 200


class Value(Struct, frozen=True):
    """A result in generated code."""

    #: A Python name or literal, so it is free to repeat.
    code: str
    types: Types = ANY
    constant: JSON = UNSET

    @property
    def is_constant(self) -> bool:
        return self.constant is not UNSET


class Emitter:
    """Collects the lines of a function, which hold only names made here. Its first parameter, `r`, is the `Context`."""

    def __init__(self, *parameters: str) -> None:
        self._lines = [f"def run({', '.join(parameters)}):"]
        self._globals: dict[str, Any] = {}
        self._names: dict[int, str] = {}
        self._count = 0
        # For each open block, what has surely been computed by now.
        self._known: list[dict[Hashable, Value]] = [{}]

    def bind(self, data: object) -> str:
        """A name by which generated code can use a Python object."""
        if id(data) not in self._names:
            name = self._names[id(data)] = f"k{len(self._names)}"
            self._globals[name] = data
        return self._names[id(data)]

    def constant(self, data: JSON) -> Value:
        code = repr(data) if data is None or type(data) is bool else self.bind(data)
        return Value(code, frozenset({type_name(data)}), data)

    def name(self) -> str:
        self._count += 1
        return f"t{self._count}"

    def line(self, code: str) -> None:
        self._lines.append("    " * len(self._known) + code)

    def assign(self, code: str, types: Types = ANY) -> Value:
        name = self.name()
        self.line(f"{name} = {code}")
        return Value(name, types)

    def once(self, key: Hashable, code: str, types: Types = ANY) -> Value:
        """Assign `code` to a name, or reuse the name that `key` got if every way to this line has computed it."""
        for known in self._known:
            if key in known:
                return known[key]
        value = self._known[-1][key] = self.assign(code, types)
        return value

    @contextmanager
    def block(self, header: str, always_runs: bool = False) -> Iterator[None]:
        """Open an indented block. With `always_runs`, the code after it may reuse what it computed."""
        self.line(header + ":")
        self._known.append({})
        yield
        known = self._known.pop()
        if always_runs:
            self._known[-1] |= known

    def build(self) -> Callable[..., Any]:
        if len(self._lines) > _MAX_LINES:
            raise ExpressionError("the expression has too many parts", help="split it into variables or rules")
        compiler = _compile if len(self._lines) <= _CACHED_LINES else _compile.__wrapped__
        try:
            exec(compiler("\n".join(self._lines) + "\n"), self._globals)
        except (SyntaxError, RecursionError, MemoryError):
            # Python allows 20 loops, and 100 blocks, inside one another.
            raise ExpressionError("the expression nests too deeply", help="split it into variables") from None
        function: Callable[..., Any] = self._globals["run"]
        # Python tunes code to its globals as it runs, so functions that shared theirs would undo each other's tuning.
        function.__code__ = function.__code__.replace()
        return function


@lru_cache(maxsize=512)
def _compile(source: str) -> CodeType:
    return compile(source, "<compiled policy>", "exec")
