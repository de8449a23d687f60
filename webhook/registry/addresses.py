"""The addresses of a host, and which of them are on the public internet."""

import asyncio
import socket
from concurrent.futures import Executor
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Final, TypeAlias

Address: TypeAlias = IPv4Address | IPv6Address

_GLOBAL_UNICAST: Final = ip_network("2000::/3")
_NAT64: Final = ip_network("64:ff9b::/96")
#: What `is_global` lets through: Azure's host agent, and in some Python versions the IETF's protocol assignments.
_ALSO_INTERNAL: Final = (ip_network("168.63.129.16/32"), ip_network("192.0.0.0/24"))


async def addresses_of(host: str, threads: Executor) -> list[Address]:
    """IPv4 comes first, since a broken IPv6 route often hangs. Raises OSError or UnicodeError."""
    found = await asyncio.wrap_future(threads.submit(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM))
    return sorted(dict.fromkeys(ip_address(entry[4][0]) for entry in found), key=lambda address: address.version)


def is_public(address: Address) -> bool:
    """An IPv6 address that stands for an IPv4 one is judged as that."""
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and not any(address in net for net in _ALSO_INTERNAL)
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if inner := address.ipv4_mapped or address.sixtofour:
        return is_public(inner)
    return address in _GLOBAL_UNICAST and address.is_global
