"""Which proxy leads to a server, as kubectl and Docker choose it. HTTP libraries differ, and take in ALL_PROXY."""

import contextlib
import ipaddress
import os
from typing import Final

import httpx2

_SCHEMES: Final = ("http", "https", "socks5", "socks5h")


def proxy_for(server: httpx2.URL, proxy_url: str = "") -> httpx2.URL | None:
    """A kubeconfig's `proxy_url`, else the environment's. Raises ValueError, which does not quote a password."""
    source = "proxy-url"
    if not proxy_url:
        source = f"{server.scheme.upper()}_PROXY"
        proxy_url = _variable(source)
        exempt = _variable("NO_PROXY").lower().split(",")
        if not proxy_url or is_local(server) or any(_covers(entry.strip(), server) for entry in exempt):
            return None
        if "://" not in proxy_url:
            proxy_url = f"http://{proxy_url}"
    with contextlib.suppress(httpx2.InvalidURL):
        proxy = httpx2.URL(proxy_url)
        if proxy.scheme in _SCHEMES and proxy.host and (proxy.port or 0) < 2**16:
            return proxy
    raise ValueError(f"{source} is not an http://, https:// or socks5:// URL")


def is_local(server: httpx2.URL) -> bool:
    return server.host == "localhost" or _in_network(server.host, "127.0.0.0/8") or _in_network(server.host, "::1")


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _covers(entry: str, server: httpx2.URL) -> bool:
    """Whether an entry of NO_PROXY covers the server. It is `*`, a CIDR, or an address or domain with any port."""
    if entry == "*" or _in_network(server.host, entry):
        return True
    host = entry.removesuffix(f":{server.port or (443 if server.scheme == 'https' else 80)}")
    if host.startswith((".", "*.")):
        return server.host.endswith(host.removeprefix("*"))
    return _in_network(server.host, host.strip("[]")) or (bool(host) and f".{server.host}".endswith(f".{host}"))


def _in_network(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False
