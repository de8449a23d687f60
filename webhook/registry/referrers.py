"""The manifests that refer to an image: by the referrers API, or where a registry lacks it, by the fallback tag."""

import asyncio
import re
from typing import Final

from msgspec import structs

from webhook.kube.image import Image
from webhook.registry.client import RegistryClient
from webhook.registry.connections import Answer, host_of
from webhook.registry.descriptors import Descriptor, digest_tag, read_listing
from webhook.registry.errors import NotFoundError, RegistryError
from webhook.registry.fetch import stated_url

MOST_PAGES: Final = 20
_LARGEST_TOTAL: Final = 8 * 2**20
_LINK: Final = re.compile(r"<([^<>]*+)>([^<]*+)")
_IS_NEXT: Final = re.compile(r';\s*+rel\s*+=\s*+"?next\b', re.IGNORECASE).search


async def referrers(client: RegistryClient, home: Image, digest: str) -> list[Descriptor]:
    """They are not filtered by type, since the fallback index gives bundles a wrong one."""
    # Until a registry is known to have the API, the tag is asked for beside it, which saves a round trip.
    early = None if client.has_referrers_api(home) else asyncio.create_task(_from_tag(client, home, digest))
    try:
        answer = await client.referrers_page(home, digest)
        if answer.status == 200:
            return await _from_pages(client, home, digest, answer)
        return await (early or _from_tag(client, home, digest))
    finally:
        if early:
            early.cancel()
            await asyncio.gather(early, return_exceptions=True)


async def _from_tag(client: RegistryClient, home: Image, digest: str) -> list[Descriptor]:
    try:
        index = await client.manifest(structs.replace(home, tag=digest_tag(digest), digest=None))
    except NotFoundError:
        return []
    return _listed(index.content, str(home.normalized().registry))


async def _from_pages(client: RegistryClient, home: Image, digest: str, answer: Answer) -> list[Descriptor]:
    host, size = host_of(answer.url), len(answer.body)
    found, seen = _listed(answer.body, host), {""}
    while (query := _next_query(answer)) is not None:
        if query in seen:
            raise RegistryError(f"the pages of referrers at {host} form a loop")
        if len(seen) >= MOST_PAGES or size > _LARGEST_TOTAL:
            raise RegistryError(f"{host} has more than {MOST_PAGES} pages or {_LARGEST_TOTAL >> 20} MiB of referrers")
        seen.add(query)
        answer = await client.referrers_page(home, digest, query)
        size += len(answer.body)
        found += _listed(answer.body, host)
    return found


def _listed(content: bytes, host: str) -> list[Descriptor]:
    if (listing := read_listing(content)) is None:
        raise RegistryError(f"the referrers at {host} are not an OCI index")
    return listing.manifests


def _next_query(answer: Answer) -> str | None:
    """Credentials go with each page, so a link may change only the query."""
    for link in _LINK.finditer(answer.headers.get("Link", "")):
        if _IS_NEXT(link[2]):
            url = stated_url(answer, link[1])
            if (url.netloc, url.path) != (answer.url.netloc, answer.url.path):
                raise RegistryError(f"{host_of(answer.url)} has its next page of referrers elsewhere")
            return url.query.decode()
    return None
