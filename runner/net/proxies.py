"""Which hosts `NO_PROXY` exempts."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import proxy_bypass

import httpx


def is_exempt(url: httpx.URL, no_proxy: str) -> bool:
    """The standard library matches names. As in curl, an address also matches a range such as `10.0.0.0/8`."""
    entries = no_proxy.replace(",", " ").split()
    return any(_in_range(url.host, entry) for entry in entries) or bool(proxy_bypass(url.netloc.decode()))


def _in_range(host: str, entry: str) -> bool:
    with suppress(ValueError):  # one of the two is a name
        return ip_address(host) in ip_network(entry.replace("[", "").replace("]", ""), strict=False)
    return False
