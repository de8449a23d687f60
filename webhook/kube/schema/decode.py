"""What decoding into Kubernetes's own types does to an object: it refuses, drops, fills in and respells."""

import binascii
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, Final, TypeAlias

from webhook.base.data import JSON, OTHER_KEYS, Object, Path, Unknown, format_path
from webhook.base.errors import Problem
from webhook.base.memo import memoize
from webhook.base.text import closest, shorten, suggest
from webhook.kube.kinds import GROUP_OF, SINGLE_VERSION, join_api_version, split_api_version
from webhook.kube.quantity import Quantity, canonical_quantity, parse_quantity
from webhook.kube.schema.deprecations import deprecations
from webhook.kube.schema.table import KINDS, definition_of

#: By apiVersion and kind, the name of each built-in type.
_TYPE_OF: Final = {
    (join_api_version(group, version), kind): name
    for (group, kind), each in KINDS.items()
    for version, name in each.types.items()
}
_GROUPS: Final = frozenset(group for group, _ in KINDS)
#: The scalars of which only the Python type needs checking.
_PLAIN: Final[dict[str, type]] = {"string": str, "integer": int, "boolean": bool, "time": str}
#: By scalar: the Python types that it takes, its zero value, and what a message calls it.
_SCALARS: Final[dict[str, tuple[tuple[type, ...], JSON, str]]] = {
    "string": ((str,), "", "a string"),
    "time": ((str,), None, "a string"),
    "bytes": ((str,), "", "base64"),
    "integer": ((int,), 0, "a whole number"),
    "boolean": ((bool,), False, "true or false"),
    "port": ((int, str), None, "a whole number or a string"),
    "quantity": ((str, int, float), None, "a quantity such as 500m or 1Gi"),
    "amount": ((str, int, float), "0", "a quantity such as 500m or 1Gi"),  # In a list of resources.
}
_WORDS: Final = {str: "string", int: "number", float: "fraction", bool: "boolean", list: "list", dict: "map"}
_QUOTING: Final[dict[tuple[str, type], str]] = {("string", kind): "put it in quotes" for kind in (int, float, bool)}
_QUOTING.update({(name, str): "write it without quotes" for name in ("integer", "boolean")})
_MILLI: Final = 10**6
_MAX_PROBLEMS: Final = 20


class SchemaProblem(Problem, frozen=True, kw_only=True):
    """A reason for kubectl or the API server to refuse an object. It never quotes a field's value."""

    path: Path
    #: The problem is only an unknown field, kind or version, so rules can run on the rest of the object.
    unknown_name: bool = False
    #: The unknown name is no misspelling, so a newer or an older cluster may have it.
    may_be_served: bool = False


def is_usable(problems: Iterable[SchemaProblem]) -> bool:
    """Whether rules can run on an object that `conform` found these problems in."""
    return all(problem.unknown_name for problem in problems)


#: A path as nested pairs, which cost little to make on the way down.
_Trail: TypeAlias = tuple[Any, ...]
#: Decodes a value of one type. None, which only lists and maps hold on to, becomes the type's zero value.
_Decoder: TypeAlias = Callable[[JSON, _Trail, list[SchemaProblem]], JSON]


def is_built_in(value: Object) -> bool:
    return (value["apiVersion"], value["kind"]) in _TYPE_OF


def conform(value: Object, problems: list[SchemaProblem]) -> Object:
    """The object after decoding, as a copy. A custom resource shares all but its metadata with `value`."""
    if name := _TYPE_OF.get((value["apiVersion"], value["kind"])):
        result: Object = _decoder(name)(value, (), problems)
        return result
    if problem := _unserved(value["apiVersion"], value["kind"]):
        problems.append(problem)
    metadata = value.get("metadata", value.get(OTHER_KEYS))
    return {**value, "metadata": _decoder("meta.v1.ObjectMeta")(metadata, ((), "metadata"), problems)}


def _unserved(api_version: str, kind: str) -> SchemaProblem | None:
    """The problem with a near miss such as `v1 Deployment` or `kind: deployment`, which no rule would match."""
    group, version = split_api_version(api_version)
    # The group of a custom resource has a dot.
    if "." in group and group not in _GROUPS:
        return None
    if (old := deprecations().get((api_version, kind))) and old.is_gone:
        message = f"{kind} is not served in {api_version} since Kubernetes {old.removed}"
        return SchemaProblem(message, f"use {old.use}", path=("apiVersion",), unknown_name=True, may_be_served=True)
    # Built-in groups with a dot may also serve alpha and beta kinds.
    if "." in group and version != "v1" and (group, kind) not in SINGLE_VERSION:
        return None
    meant = closest(kind, GROUP_OF, 0.8)
    served = [name for name, each in _TYPE_OF if each == kind]
    if served:
        message = f"{kind} is not served in {shorten(api_version, 80)}"
        return SchemaProblem(message, f"use {max(served)}", path=("apiVersion",), unknown_name=True)
    message = f'{shorten(api_version, 80)} has no kind "{shorten(kind, 80)}"'
    help = f'did you mean "{meant}"?' if meant and meant != kind else ""
    return SchemaProblem(message, help, path=("kind",), unknown_name=True, may_be_served=not help)


@cache
def _decoder(name: str) -> _Decoder:
    if name == "any":
        return lambda value, trail, problems: value
    if name[0] in "[{":
        return _list_decoder(name) if name[0] == "[" else _map_decoder(name)
    return _scalar_decoder(name) if name in _SCALARS else _struct_decoder(name)


def _field(marked: str) -> tuple[type | None, bool, _Decoder]:
    """A field's Python type if that is all there is to check, whether it stays when empty, and its decoder."""
    bare = marked.removesuffix("?")
    return _PLAIN.get(bare), bare != marked or not (bare in _PLAIN or bare[0] in "[{"), _decoder(bare)


def _struct_decoder(name: str) -> _Decoder:
    definition = definition_of(name)
    declared = definition.all_fields()
    # Filled as fields are met: a Pod can lead to a hundred types, and has few of them.
    fields: dict[str, tuple[type | None, bool, _Decoder]] = {}
    constants = definition.defaults or {}
    defaults = [
        (key, value, _field(declared[key])[2] if type(value) is dict else None) for key, value in constants.items()
    ]

    def decode(value: JSON, trail: _Trail, problems: list[SchemaProblem]) -> JSON:
        if type(value) is not dict:
            return decode({}, trail, problems) if value is None else _wrong_type(value, name, trail, problems)
        result = value.copy()
        for key, item in value.items():
            try:
                plain, stays, decode_field = fields[key]
            except KeyError:
                if key not in declared:
                    if key is not OTHER_KEYS and len(problems) < _MAX_PROBLEMS:
                        problems.append(_unknown_field(_path(trail), key, declared))
                    continue
                plain, stays, decode_field = fields[key] = _field(declared[key])
            if type(item) is not plain:
                if item is None:
                    del result[key]
                    continue
                result[key] = item = decode_field(item, (trail, key), problems)
            if not (stays or item):
                del result[key]
        if defaults and OTHER_KEYS not in value:
            for key, default, decode_default in defaults:
                if key not in result:
                    result[key] = decode_default(default, trail, problems) if decode_default else default
        return result

    return decode


def _list_decoder(name: str) -> _Decoder:
    plain, decode_item = _PLAIN.get(name[1:]), _decoder(name[1:])

    def decode(value: JSON, trail: _Trail, problems: list[SchemaProblem]) -> JSON:
        if type(value) is not list:
            return _wrong_type(value, name, trail, problems)
        result: list[JSON] = []
        for item in value:
            result.append(item if type(item) is plain else decode_item(item, (trail, len(result)), problems))
        return result

    return decode


def _map_decoder(name: str) -> _Decoder:
    plain, decode_item = _PLAIN.get(name[1:]), _decoder("amount" if name == "{quantity" else name[1:])

    def decode(value: JSON, trail: _Trail, problems: list[SchemaProblem]) -> JSON:
        if type(value) is not dict:
            return _wrong_type(value, name, trail, problems)
        result = value.copy()
        for key, item in value.items():
            if type(item) is not plain:
                result[key] = decode_item(item, (trail, key), problems)
        return result

    return decode


def _scalar_decoder(name: str) -> _Decoder:
    respell = {"quantity": _canonical, "amount": _amount, "bytes": _base64}.get(name)
    accepted, zero, _ = _SCALARS[name]

    def decode(value: JSON, trail: _Trail, problems: list[SchemaProblem]) -> JSON:
        if type(value) in accepted:
            try:
                return respell(value) if respell else value
            except ValueError:
                pass
        return zero if value is None else _wrong_type(value, name, trail, problems)

    return decode


def _path(trail: _Trail) -> Path:
    return (*_path(trail[0]), trail[1]) if trail else ()


def _unknown_field(path: Path, key: str, fields: Iterable[str]) -> SchemaProblem:
    where = f" in {format_path(path)}" if path else ""
    message, suggestion = f'unknown field "{shorten(key, 80)}"{where}', suggest(key[:80], fields)
    help = suggestion or "check its indentation"
    return SchemaProblem(message, help, path=(*path, key), unknown_name=True, may_be_served=not suggestion)


def _wrong_type(value: JSON, name: str, trail: _Trail, problems: list[SchemaProblem]) -> JSON:
    """Report a value that is not of the type `name`, and give None in its place. An unknown value fits any type."""
    kind = type(value)
    if kind is Unknown or value is None:
        return value
    # Even a full list of problems must show that the object is unusable.
    if len(problems) < _MAX_PROBLEMS or problems[-1].unknown_name:
        expected = "a list" if name[0] == "[" else _SCALARS[name][2] if name in _SCALARS else "a map"
        found = "" if kind is str and name in ("quantity", "amount", "bytes") else f", not a {_WORDS[kind]}"
        path = _path(trail)
        message = f"{format_path(path)} must be {expected}{found}"
        help = 'start each item with "- "' if name[0] == "[" else _QUOTING.get((name, kind), "")
        problems.append(SchemaProblem(message, help, path=path))
    return None


def _base64(text: str) -> str:
    data = binascii.a2b_base64(text.replace("\n", "").replace("\r", ""), strict_mode=True)
    return binascii.b2a_base64(data, newline=False).decode()


def _canonical(value: str | float) -> str:
    return canonical_quantity(f"{value:.9f}".rstrip("0") if type(value) is float else str(value).strip())


@partial(memoize, size=2**14)
def _amount(value: str | float) -> str:
    """A quantity in a list of resources is also rounded up to thousandths."""
    text = _canonical(value)
    quantity = parse_quantity(text)
    return str(Quantity(-(-quantity.nanos // _MILLI) * _MILLI, quantity.notation)) if quantity.nanos % _MILLI else text
