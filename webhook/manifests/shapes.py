"""What decoding into Kubernetes's own types does to an object: it refuses, drops, fills in and respells.

shapes.json was observed on a real API server by tests/manifests/make_shapes.py. For each type it has the fields and
their constant defaults. A field is a type's name or a scalar, after `[` for a list of them or `{` for a map; a final
`?` says that its zero value is kept.
"""

import binascii
import os
from functools import cache
from typing import Any, Final

import msgspec
from msgspec import Struct

from webhook.data import JSON, OTHER_KEYS, Object, Path, Unknown, format_path
from webhook.kube.kinds import GROUP_OF, NAMESPACED, split_api_version
from webhook.kube.memo import memoize
from webhook.kube.quantity import Quantity, canonical_quantity, parse_quantity
from webhook.text import closest, shorten, suggest

_PLAIN: Final[dict[str, type]] = {"string": str, "integer": int, "boolean": bool, "time": str}
_ZEROS: Final[dict[str, JSON]] = {"string": "", "bytes": "", "integer": 0, "boolean": False, "quantity": "0"}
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
    "bytes": "base64",
}
_MILLI: Final = 10**6
_MOST_FLAWS: Final = 20
_NEWER: Final = "pass --allow-unknown if your cluster has it"


class Flaw(Struct):
    """A reason for kubectl or the API server to refuse an object. It never quotes a field's value."""

    path: Path
    message: str
    help: str = ""
    #: Only a name is unknown, so the rest of the object can be judged, and another cluster might know the name.
    unknown: bool = False


class _Table(Struct):
    kinds: dict[str, str]
    types: dict[str, msgspec.Raw]


@cache
def _table() -> _Table:
    with open(os.path.join(os.path.dirname(__file__), "shapes.json"), "rb") as stream:
        return msgspec.json.decode(stream.read(), type=_Table)


@cache
def _type(name: str) -> tuple[dict[str, tuple[type | None, bool, str]], Object]:
    """For each field: its Python type if that is all there is to check, whether it keeps a zero, and its shape."""
    fields, defaults = msgspec.json.decode(_table().types[name])
    shapes = {key: shape.removesuffix("?") for key, shape in fields.items()}
    return {key: (_PLAIN.get(shape), shape != fields[key], shape) for key, shape in shapes.items()}, defaults


def is_built_in(value: Object) -> bool:
    return f"{value['apiVersion']} {value['kind']}" in _table().kinds


def conform(value: Object, flaws: list[Flaw]) -> Object:
    """The object after decoding, as a copy. A custom resource shares all but its metadata with `value`."""
    if name := _table().kinds.get(f"{value['apiVersion']} {value['kind']}"):
        return _struct(value, name, (), flaws)
    if flaw := _unserved(value["apiVersion"], value["kind"]):
        flaws.append(flaw)
    metadata = value.get("metadata", value.get(OTHER_KEYS))
    return {**value, "metadata": fit(metadata, "meta.v1.ObjectMeta", ("metadata",), flaws)}


def _unserved(api_version: str, kind: str) -> Flaw | None:
    """No rule about Deployments matches `v1 Deployment` or `kind: deployment`, and no cluster takes them either."""
    group = split_api_version(api_version)[0]
    # The group of a custom resource has a dot. Built-in groups with one may also serve alpha and beta kinds.
    if "." in group and not (api_version.endswith("/v1") and any(group == known for known, _ in NAMESPACED)):
        return None
    match = closest(kind, GROUP_OF, 0.8)
    served = [name.split()[0] for name in _table().kinds if name.split()[1] == match]
    if match != kind or not served:
        help = f'did you mean "{match}"?' if match and match != kind else _NEWER
        return Flaw(("kind",), f'{shorten(api_version, 80)} has no kind "{shorten(kind, 80)}"', help, True)
    return Flaw(("apiVersion",), f"{kind} is not served in {shorten(api_version, 80)}", f"use {served[-1]}", True)


def _struct(value: Object, name: str, path: Path, flaws: list[Flaw]) -> Object:
    fields, defaults = _type(name)
    result = {}
    for key, item in value.items():
        try:
            plain, keeps_zero, shape = fields[key]
        except KeyError:
            if key is not OTHER_KEYS and len(flaws) < _MOST_FLAWS:
                where = f" in {format_path(path)}" if path else ""
                help = suggest(key[:80], fields) or f"check its indentation, or {_NEWER}"
                flaws.append(Flaw((*path, key), f'unknown field "{shorten(key, 80)}"{where}', help, True))
            result[key] = item
            continue
        if type(item) is plain:
            if item or keeps_zero:
                result[key] = item
        elif item is not None:
            item = fit(item, shape, (*path, key), flaws)
            if item or keeps_zero or shape[0] not in "[{":
                result[key] = item
    if defaults and OTHER_KEYS not in result:
        for key, default in defaults.items():
            if key not in result:
                result[key] = _struct(default, fields[key][2], path, flaws) if type(default) is dict else default
    return result


def fit(value: JSON, shape: str, path: Path, flaws: list[Flaw]) -> JSON:
    """`value` as a field of that shape. None, which only lists and maps keep, becomes the shape's zero."""
    kind = type(value)
    if kind is Unknown or shape == "any":
        return value
    mark = shape[0]
    if mark == "[":
        if kind is list:
            shape = shape[1:]
            plain = _PLAIN.get(shape)
            return [v if type(v) is plain else fit(v, shape, (*path, i), flaws) for i, v in enumerate(value)]
        expected = "a list"
    elif mark == "{":
        if kind is dict:
            shape = shape[1:]
            if shape == "quantity":
                return {k: _rounded(fit(v, shape, (*path, k), flaws)) for k, v in value.items()}
            plain = _PLAIN.get(shape)
            return {k: v if type(v) is plain else fit(v, shape, (*path, k), flaws) for k, v in value.items()}
        expected = "a map"
    elif "." in shape:
        if kind is dict or value is None:
            return _struct(value or {}, shape, path, flaws)
        expected = "a map"
    elif value is None:
        return _ZEROS.get(shape)
    else:
        try:
            return _scalar(value, shape)
        except ValueError:
            expected = _EXPECTED.get(shape, "a string")
    if value is not None and len(flaws) < _MOST_FLAWS:
        found = "" if kind is str and shape in ("quantity", "bytes") else f", not {_WORDS[kind]}"
        flaws.append(Flaw(path, f"{format_path(path)} must be {expected}{found}", _help(kind, shape)))
    return None


def _help(kind: type, shape: str) -> str:
    if shape == "string" and kind in (int, float, bool):
        return "put it in quotes"
    if shape in ("integer", "boolean") and kind is str:
        return "write it without quotes"
    return 'start each item with "- "' if shape[0] == "[" else ""


def _scalar(value: JSON, shape: str) -> JSON:
    kind = type(value)
    if shape == "quantity" and kind in (str, int, float):
        return _canonical(f"{value:.9f}".rstrip("0") if kind is float else str(value).strip())
    if shape == "bytes" and kind is str:
        data = binascii.a2b_base64(value.replace("\n", "").replace("\r", ""), strict_mode=True)
        return binascii.b2a_base64(data, newline=False).decode()
    if kind is _PLAIN.get(shape) or (shape == "port" and kind in (int, str)):
        return value
    raise ValueError


_canonical = memoize(canonical_quantity)


def _rounded(value: JSON) -> Any:
    """Amounts of resources are rounded up to thousandths."""
    return _round_up(value) if type(value) is str else value


@memoize
def _round_up(text: str) -> str:
    quantity = parse_quantity(text)
    return str(Quantity(-(-quantity.nanos // _MILLI) * _MILLI, quantity.notation)) if quantity.nanos % _MILLI else text
