"""Functions that parse the values of Kubernetes fields: quantities, images, versions, addresses and times.

The parsers that few policies need are imported on first use, to keep start-up short, and their results are cached.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from webhook.base.data import Object
from webhook.base.memo import memoize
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


FUNCTIONS: Final = (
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
