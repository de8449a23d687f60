"""Functions that parse text: quantities, images, versions, addresses, times, JSON, YAML and base64.

The parsers that few policies need are imported on first use, to keep start-up short, and their results are cached.
"""

import binascii
from collections.abc import Callable
from typing import TYPE_CHECKING, Final

import msgspec

from webhook.base.data import JSON, Object
from webhook.base.errors import InputError
from webhook.base.memo import memoize
from webhook.documents import read_documents
from webhook.documents.limits import decoded_size
from webhook.expr.budget import BYTES_PER_STEP, Context
from webhook.expr.functions.function import Function
from webhook.kube.image import parse_image
from webhook.kube.quantity import parse_quantity

if TYPE_CHECKING:
    from ipaddress import IPv4Network, IPv6Network

    Network = IPv4Network | IPv6Network


def _quantity(value: str | float | None) -> float | None:
    return parse_quantity(value).number if isinstance(value, str) else value


def _image(reference: str | None) -> Object | None:
    if reference is None:
        return None
    image = parse_image(reference).normalized()
    return {"registry": image.registry, "repository": image.repository, "tag": image.tag, "digest": image.digest}


@memoize
def _version_range(text: str) -> Callable[[str], bool]:
    from webhook.kube.semver import compile_range, parse_version

    within = compile_range(text)
    return lambda version: within(parse_version(version.removeprefix("v")))


@memoize
def _network(text: str) -> "Network":
    import ipaddress

    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise ValueError("not an IP address or a CIDR such as 10.0.0.0/8") from None
    # Kubernetes routes ::ffff:10.0.0.1 as 10.0.0.1, so that spelling must not slip past a rule.
    if network.version == 6 and network.prefixlen >= 96 and (mapped := network.network_address.ipv4_mapped):
        return ipaddress.IPv4Network((mapped, network.prefixlen - 96))
    return network


def _networks(cidrs: str | list[str]) -> "list[Network]":
    return [_network(cidr) for cidr in ([cidrs] if isinstance(cidrs, str) else cidrs)]


def _cidr_contains(networks: "list[Network]", address: str) -> bool:
    inner = _network(address)
    return any(outer.prefixlen <= inner.prefixlen and inner.network_address in outer for outer in networks)


def _duration(text: str) -> float:
    from webhook.kube.duration import SECOND, parse_duration

    return _seconds(parse_duration(text) / SECOND)


def _timestamp(text: str) -> float:
    from webhook.kube.duration import parse_time

    return _seconds(parse_time(text).timestamp())


def _seconds(seconds: float) -> float:
    return int(seconds) if seconds.is_integer() else seconds


def _parse_json(context: Context, text: str) -> JSON:
    context.spend(decoded_size(text.encode(errors="replace")) // BYTES_PER_STEP)
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        raise ValueError("the text is not JSON") from None


def _parse_yaml(context: Context, text: str) -> JSON:
    context.spend(2 * len(text))
    try:
        documents = read_documents(text, "")
    except InputError:
        raise ValueError("the text is not YAML") from None
    if len(documents) > 1:
        raise ValueError("the text holds more than one YAML document")
    return documents[0].value if documents else None


def _base64_decode(text: str) -> str:
    try:
        data = binascii.a2b_base64(text.replace("\n", "").replace("\r", ""), strict_mode=True)
    except ValueError:
        raise ValueError("the text is not base64") from None
    return data.decode(errors="replace")


KUBERNETES_VALUES: Final = (
    Function("quantity", ("string|number|null",), "number|null", memoize(_quantity)),
    Function("image", ("string|null",), "object|null", memoize(_image)),
    Function(
        "semver_compare", ("string", "string"), "boolean", lambda text, test: test(text), prepare={1: _version_range}
    ),
    Function("cidr_contains", ("string|array[string]", "string"), "boolean", _cidr_contains, prepare={0: _networks}),
    Function("duration", ("string",), "number", memoize(_duration)),
    Function("timestamp", ("string",), "number", memoize(_timestamp)),
    Function("now", (), "number", lambda context: int(context.now()), takes_context=True),
)
ENCODINGS: Final = (
    Function("parse_json", ("string",), "any", _parse_json, takes_context=True),
    Function("parse_yaml", ("string",), "any", _parse_yaml, takes_context=True),
    Function("base64_decode", ("string",), "string", _base64_decode),
)
