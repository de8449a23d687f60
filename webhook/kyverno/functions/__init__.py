"""The functions of Kyverno's JMESPath: the standard ones, those it shares with native policies, and its own."""

import binascii
import math
import posixpath
import re
from collections.abc import Callable
from functools import partial
from typing import Any, Final

from msgspec.structs import replace

from webhook.base.data import JSON, Object
from webhook.base.memo import memoize
from webhook.documents.scalars import as_float32
from webhook.expr.budget import Context
from webhook.expr.functions import library, regex, structural
from webhook.expr.functions.function import Function, table
from webhook.expr.functions.standard import STANDARD, weigh
from webhook.kube.glob import cached_glob
from webhook.kube.semver import SemVer, compile_range, parse_version
from webhook.kyverno.functions import arithmetic, times
from webhook.kyverno.variables.images import describe_image
from webhook.kyverno.variables.scalars import as_float, positional, printed, to_text

#: The functions of Kyverno's that Admit refuses, each with the reason.
REFUSED: Final = {"is_external_url": "it resolves host names"}
_SHARED: Final = (
    *("base64_decode", "parse_json", "parse_yaml", "replace_all"),
    *("split", "to_lower", "to_upper", "trim", "trim_prefix"),
)


def _text(value: JSON) -> str:
    """A scalar as a string argument. Kyverno writes a number as a 32-bit float."""
    if type(value) is str:
        return value
    if type(value) is bool:
        return printed(value)
    if type(value) not in (int, float) or abs(value) > 3e38:
        raise ValueError("expected a string, a boolean or a number of ordinary size")
    return positional(as_float32(value))


def _to_string(context: Context, value: JSON) -> str:
    weigh(context, value)
    return to_text(value)


def _to_number(value: JSON) -> JSON:
    number: Any = as_float(value) if type(value) is str else value
    if type(number) not in (int, float) or not -math.inf < number < math.inf:
        return None
    return int(number) if number == int(number) and abs(number) < 2**53 else number


def _average(items: list[float]) -> JSON:
    if not items:
        raise ValueError("there must be at least one item")
    return STANDARD["avg"].run(items)


def _to_boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError('the text is neither "true" nor "false"')
    return text.lower() == "true"


def _equal_fold(left: str, right: str) -> bool:
    lower, upper = library.FUNCTIONS["to_lower"].run, library.FUNCTIONS["to_upper"].run
    return bool(lower(upper(left)) == lower(upper(right)))


def _clean_path(path: str) -> str:
    return path and posixpath.normpath(re.sub("^/+", "/", path))


def _matches(matcher: Callable[[str], bool], value: JSON) -> bool:
    return matcher(_text(value))


def _regex_replace(name: str, *, literal: bool) -> Function:
    def run(context: Context, compiled: Any, text: JSON, replacement: JSON) -> str:
        return regex.replace_all(context, compiled, _text(text), _text(replacement), literal)

    return Function(name, ("string", _TEXT, _TEXT), "string", run, prepare={0: regex.capturing}, takes_context=True)


@memoize
def _version_range(text: str) -> Callable[[SemVer], bool]:
    # Kyverno's library reads 1.x.x as 1.0.x, and finds no version that is unequal to a series.
    text = re.sub(r"(?<![.\w])(\d++)\.x\.x", r"\1.0.x", text)
    return compile_range(re.sub(r"!=? *+[\d.]++x", "<0.0.0-0", text))


def _semver_compare(text: str, within: Callable[[SemVer], bool]) -> bool:
    try:
        return within(parse_version(text))
    except ValueError:
        return within(parse_version("0.0.0"))


def _lookup(collection: JSON, key: JSON) -> JSON:
    if type(collection) is dict and type(key) is not str:
        raise ValueError("the key of an object must be a string")
    if type(collection) is list and (type(key) is str or key != int(key)):
        raise ValueError("the index of an array must be a whole number")
    return None if type(key) is not str and key < 0 else structural.lookup(collection, key)


def _items(collection: JSON, key_name: str, value_name: str) -> list[Object]:
    keys = sorted(collection) if type(collection) is dict else range(len(collection))
    return [{key_name: key, value_name: collection[key]} for key in keys]


def _object_from_lists(keys: list[JSON], values: list[JSON]) -> Object:
    return {_text(key): values[index] if index < len(values) else None for index, key in enumerate(keys)}


def _base64_encode(text: str) -> str:
    return binascii.b2a_base64(text.encode(errors="replace"), newline=False).decode()


# The next three import what they need on first use, to keep start-up short.
def _hash(name: str, text: str) -> str:
    import hashlib

    return hashlib.new(name, text.encode(errors="replace"), usedforsecurity=False).hexdigest()


def _random(context: Context, pattern: str) -> str:
    from webhook.kyverno.functions.generate import generate

    return generate(context, pattern)


def _x509_decode(context: Context, pem: str) -> Object:
    from webhook.kyverno.functions.certificates import decode

    context.spend(2000)
    return decode(pem)


_ONE, _TWO, _TEXT = ("string",), ("string", "string"), "string|number"

FUNCTIONS: Final = table(
    *STANDARD.values(),
    *(library.FUNCTIONS[name] for name in _SHARED),
    *arithmetic.FUNCTIONS,
    *times.FUNCTIONS,
    replace(STANDARD["avg"], run=_average),
    replace(STANDARD["to_number"], run=_to_number),
    replace(STANDARD["to_string"], run=_to_string),
    replace(library.FUNCTIONS["label_match"], params=("object", "object")),
    _regex_replace("regex_replace_all", literal=False),
    _regex_replace("regex_replace_all_literal", literal=True),
    Function("regex_match", ("string", _TEXT), "boolean", _matches, prepare={0: regex.searcher}),
    Function("pattern_match", ("string", _TEXT), "boolean", _matches, prepare={0: cached_glob}),
    Function("semver_compare", _TWO, "boolean", _semver_compare, prepare={1: _version_range}),
    Function("compare", _TWO, "number", lambda left, right: (left > right) - (left < right)),
    Function("equal_fold", _TWO, "boolean", _equal_fold),
    Function("replace", (*_TWO, "string", "number"), "string", library.replace, takes_context=True),
    Function("truncate", ("string", "number"), "string", lambda text, length: text[: max(0, int(length))]),
    Function("to_boolean", _ONE, "boolean", _to_boolean),
    Function("path_canonicalize", _ONE, "string", _clean_path),
    Function("base64_encode", _ONE, "string", _base64_encode),
    Function("lookup", ("object|array", _TEXT), "any", _lookup),
    Function("items", ("object|array", *_TWO), "array", _items),
    Function("object_from_lists", ("array", "array"), "object", _object_from_lists),
    *(Function(name, _ONE, "string", partial(_hash, name)) for name in ("md5", "sha1", "sha256")),
    Function("image_normalize", _ONE, "string", lambda image: describe_image(image)["reference"]),
    Function("random", _ONE, "string", _random, takes_context=True),
    Function("x509_decode", _ONE, "object", _x509_decode, takes_context=True),
)
