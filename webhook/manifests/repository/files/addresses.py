"""The addresses of git repositories, in one spelling."""

import re
from typing import Final

#: A scheme, a user, the host and a port. Without a scheme, what follows a colon is the path, as for scp.
_HOST: Final = re.compile(r"[a-z+]+://(?:.*@)?(\[.*?\]|[^/:]*)(?::\d*(?=/|$))?|(?:[^/]*@)?([^/:]*)")
#: What hosting services add for one protocol and not for another.
_SPELLINGS: Final = (
    (r"^(?:www|ssh|altssh|vs-ssh)\.", ""),
    (r"^(?:dev\.azure|visualstudio)\.com/v3/", "dev.azure.com/"),
    (r"^([^./]+)\.visualstudio\.com/(?:defaultcollection/)?", r"dev.azure.com/\1/"),
    (r"^(dev\.azure\.com/[^/]+)/_git/([^/]+)$", r"\1/\2/\2"),
    (r"/_git/", "/"),
    (r"^([^/]+)/scm/(?=[^/]+/)", r"\1/"),
)


def address_of(url: str) -> str:
    """`example.com/team/fleet` for both `git@example.com:team/Fleet.git` and `https://example.com:443/team/fleet/`."""
    text = re.split("[?#]", url.strip().lower())[0]
    found = _HOST.match(text)
    assert found is not None
    steps = [found[1] or found[2] or "", *filter(None, text[found.end() :].lstrip(":").split("/"))]
    address = "/".join(steps).removesuffix(".git").rstrip("/")
    for spelling, plain in _SPELLINGS:
        address = re.sub(spelling, plain, address)
    return address


def name_of(address: str) -> str:
    """The repository's own name, which a fork or a mirror keeps."""
    return address.rpartition("/")[2]


def repository_name(url: str) -> str:
    """`fleet` for both `git@example.com:Fleet.git` and `https://example.com/team/fleet/`."""
    return name_of(address_of(url))
