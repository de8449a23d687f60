"""What decoding into Kubernetes's own types does to an object: it refuses, drops, fills in and respells.

table.json was observed on a real API server by tools/kube_schema.py. For each type it has the fields and
their constant defaults. A field is a type's name or a scalar, after `[` for a list of them or `{` for a map; a final
`?` says that its zero value is kept.
"""

import binascii
import os
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Final, TypeAlias

import msgspec
from msgspec import Struct

from webhook.base.data import JSON, OTHER_KEYS, Object, Path, Unknown, format_path
from webhook.base.errors import Problem
from webhook.base.memo import memoize
from webhook.base.text import closest, shorten, suggest
from webhook.kube.kinds import GROUP_OF, NAMESPACED, split_api_version
from webhook.kube.quantity import Quantity, canonical_quantity, parse_quantity

_PLAIN: Final[dict[str, type]] = {"string": str, "integer": int, "boolean": bool, "time": str}
_ZEROS: Final[dict[str, JSON]] = {"string": "", "bytes": "", "integer": 0, "boolean": False, "amount": "0"}
_NUMERIC: Final = (str, int, float)
_WORDS: Final = {
    str: "a string",
    int: "a number",
    float: "a fraction",
    bool: "a boolean",
    list: "a list",
    dict: "a map",
}
_EXPECTED: Final = {
    "integer": "a whole number",
    "boolean": "true or false",
    "port": "a whole number or a string",
    "quantity": "a quantity such as 500m or 1Gi",
    "amount": "a quantity such as 500m or 1Gi",
    "bytes": "base64",
}
_MILLI: Final = 10**6
_MOST_FLAWS: Final = 20
_NEWER: Final = "pass --allow-unknown if your cluster has it"


class SchemaProblem(Problem, frozen=True, kw_only=True):
    """A reason for kubectl or the API server to refuse an object. It never quotes a field's value."""

    path: Path
    #: The problem is only an unknown field or kind. Another cluster might know it, and rules can run on the rest.
    unknown: bool = False


Flaw = SchemaProblem


def is_usable(problems: Iterable[SchemaProblem]) -> bool:
    """Whether rules can run on an object that `conform` found these problems in."""
    return all(problem.unknown for problem in problems)


#: A path as nested pairs, which cost little to make on the way down.
_Trail: TypeAlias = tuple[Any, ...]
#: Gives a value as a field of one shape. None, which only lists and maps hold on to, becomes the shape's zero.
_Fit: TypeAlias = Callable[[JSON, _Trail, list[Flaw]], JSON]


class _Table(Struct):
    kinds: dict[str, str]
    types: dict[str, msgspec.Raw]


@cache
def shape_table() -> _Table:
    with open(os.path.join(os.path.dirname(__file__), "table.json"), "rb") as stream:
        return msgspec.json.decode(stream.read(), type=_Table)


def is_built_in(value: Object) -> bool:
    return f"{value['apiVersion']} {value['kind']}" in shape_table().kinds


def conform(value: Object, flaws: list[Flaw]) -> Object:
    """The object after decoding, as a copy. A custom resource shares all but its metadata with `value`."""
    if name := shape_table().kinds.get(f"{value['apiVersion']} {value['kind']}"):
        result: Object = _fitter(name)(value, (), flaws)
        return result
    if flaw := _unserved(value["apiVersion"], value["kind"]):
        flaws.append(flaw)
    metadata = value.get("metadata", value.get(OTHER_KEYS))
    return {**value, "metadata": _fitter("meta.v1.ObjectMeta")(metadata, ((), "metadata"), flaws)}


def _unserved(api_version: str, kind: str) -> Flaw | None:
    """No rule about Deployments matches `v1 Deployment` or `kind: deployment`, and no cluster takes them either."""
    group = split_api_version(api_version)[0]
    # The group of a custom resource has a dot. Built-in groups with one may also serve alpha and beta kinds.
    if "." in group and not (api_version.endswith("/v1") and any(group == known for known, _ in NAMESPACED)):
        return None
    match = closest(kind, GROUP_OF, 0.8)
    served = [name.split()[0] for name in shape_table().kinds if name.split()[1] == match]
    if match != kind or not served:
        help = f'did you mean "{match}"?' if match and match != kind else _NEWER
        return Flaw(f'{shorten(api_version, 80)} has no kind "{shorten(kind, 80)}"', help, path=("kind",), unknown=True)
    return Flaw(
        f"{kind} is not served in {shorten(api_version, 80)}", f"use {served[-1]}", path=("apiVersion",), unknown=True
    )


@cache
def _fitter(shape: str) -> _Fit:
    if shape == "any":
        return lambda value, trail, flaws: value
    if shape[0] in "[{":
        return _list_fitter(shape) if shape[0] == "[" else _map_fitter(shape)
    return _struct_fitter(shape) if "." in shape else _scalar_fitter(shape)


def _struct_fitter(name: str) -> _Fit:
    written, constants = msgspec.json.decode(shape_table().types[name])
    # For each field: its Python type if that is all there is to check, whether it stays when empty, and its fitter.
    fields = {}
    for key, marked in written.items():
        shape = marked.removesuffix("?")
        stays = shape != marked or not (shape in _PLAIN or shape[0] in "[{")
        fields[key] = (_PLAIN.get(shape), stays, _fitter(shape))
    defaults = [(key, value, fields[key][2] if type(value) is dict else None) for key, value in constants.items()]

    def fit(value: JSON, trail: _Trail, flaws: list[Flaw]) -> JSON:
        if type(value) is not dict:
            return fit({}, trail, flaws) if value is None else _misfit(value, name, trail, flaws)
        result = {}
        whole = True
        for key, item in value.items():
            try:
                plain, stays, fit_field = fields[key]
            except KeyError:
                if key is OTHER_KEYS:
                    whole = False
                elif len(flaws) < _MOST_FLAWS:
                    flaws.append(_unknown_field(_path(trail), key, fields))
                result[key] = item
                continue
            if type(item) is not plain:
                if item is None:
                    continue
                item = fit_field(item, (trail, key), flaws)
            if item or stays:
                result[key] = item
        if defaults and whole:
            for key, default, fit_default in defaults:
                if key not in result:
                    result[key] = fit_default(default, trail, flaws) if fit_default else default
        return result

    return fit


def _list_fitter(shape: str) -> _Fit:
    plain, fit_item = _PLAIN.get(shape[1:]), _fitter(shape[1:])

    def fit(value: JSON, trail: _Trail, flaws: list[Flaw]) -> JSON:
        if type(value) is not list:
            return _misfit(value, shape, trail, flaws)
        result = []
        for index, item in enumerate(value):
            result.append(item if type(item) is plain else fit_item(item, (trail, index), flaws))
        return result

    return fit


def _map_fitter(shape: str) -> _Fit:
    plain, fit_item = _PLAIN.get(shape[1:]), _fitter("amount" if shape == "{quantity" else shape[1:])

    def fit(value: JSON, trail: _Trail, flaws: list[Flaw]) -> JSON:
        if type(value) is not dict:
            return _misfit(value, shape, trail, flaws)
        result = value.copy()
        for key, item in value.items():
            if type(item) is not plain:
                result[key] = fit_item(item, (trail, key), flaws)
        return result

    return fit


def _scalar_fitter(shape: str) -> _Fit:
    respell = {"quantity": _canonical, "amount": _amount, "bytes": _base64}.get(shape)
    kinds = {"quantity": _NUMERIC, "amount": _NUMERIC, "bytes": (str,), "port": (int, str)}.get(shape) or [
        _PLAIN[shape]
    ]

    def fit(value: JSON, trail: _Trail, flaws: list[Flaw]) -> JSON:
        if type(value) in kinds:
            try:
                return respell(value) if respell else value
            except ValueError:
                pass
        return _ZEROS.get(shape) if value is None else _misfit(value, shape, trail, flaws)

    return fit


def _path(trail: _Trail) -> Path:
    return (*_path(trail[0]), trail[1]) if trail else ()


def _unknown_field(path: Path, key: str, fields: Iterable[str]) -> Flaw:
    where = f" in {format_path(path)}" if path else ""
    help = suggest(key[:80], fields) or f"check its indentation, or {_NEWER}"
    return Flaw(f'unknown field "{shorten(key, 80)}"{where}', help, path=(*path, key), unknown=True)


def _misfit(value: JSON, shape: str, trail: _Trail, flaws: list[Flaw]) -> JSON:
    """A hole fits anywhere. Anything else is a flaw."""
    kind = type(value)
    if kind is Unknown or value is None:
        return value
    # Whatever came before, the list must show that the object cannot be judged.
    if len(flaws) < _MOST_FLAWS or flaws[-1].unknown:
        expected = "a list" if shape[0] == "[" else "a map" if shape[0] == "{" or "." in shape else _EXPECTED.get(shape)
        found = "" if kind is str and shape in ("quantity", "amount", "bytes") else f", not {_WORDS[kind]}"
        path = _path(trail)
        flaws.append(
            Flaw(f"{format_path(path)} must be {expected or 'a string'}{found}", _help(kind, shape), path=path)
        )
    return None


def _help(kind: type, shape: str) -> str:
    if shape == "string" and kind in (int, float, bool):
        return "put it in quotes"
    if shape in ("integer", "boolean") and kind is str:
        return "write it without quotes"
    return 'start each item with "- "' if shape[0] == "[" else ""


def _base64(text: str) -> str:
    data = binascii.a2b_base64(text.replace("\n", "").replace("\r", ""), strict_mode=True)
    return binascii.b2a_base64(data, newline=False).decode()


def _canonical(value: str | float) -> str:
    return canonical_quantity(f"{value:.9f}".rstrip("0") if type(value) is float else str(value).strip())


def _rounded(value: str | float) -> str:
    """A quantity in a list of resources is also rounded up to thousandths."""
    text = _canonical(value)
    quantity = parse_quantity(text)
    return str(Quantity(-(-quantity.nanos // _MILLI) * _MILLI, quantity.notation)) if quantity.nanos % _MILLI else text


_amount = memoize(_rounded, 2**14)
