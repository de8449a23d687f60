"""A request with its retries and redirects. The caller bounds the time."""

import asyncio
import contextlib
import random
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Final

import httpx2

from webhook.registry.connections import Answer, Connections, DroppedError, host_of
from webhook.registry.errors import RegistryError, UnreachableError

#: The seconds before each retry, where the server asks for no longer.
PAUSES: Final = (0.25, 0.5, 1.0)
_LONGEST_PAUSE: Final = 10
_LONGEST_URL: Final = 2**14
_MOST_REDIRECTS: Final = 5
_REDIRECTS: Final = (301, 302, 303, 307, 308)


async def fetch(
    connections: Connections,
    url: httpx2.URL,
    limit: int,
    *,
    accept: str = "application/json",
    authorization: str = "",
    form: Mapping[str, str] | None = None,
) -> Answer:
    """The first answer that is no redirect, 429 or 5xx. `authorization` and `form` go to `url` alone."""
    host = host_of(url)
    headers = {"Accept": accept} | ({"Authorization": authorization} if authorization else {})
    for _ in range(_MOST_REDIRECTS + 1):
        answer = await _retried(connections, url, headers, limit, form)
        if answer.status not in _REDIRECTS:
            return answer
        url, headers, form = stated_url(answer, answer.headers.get("Location", "")), {"Accept": accept}, None
    raise RegistryError(f"{host} redirects more than {_MOST_REDIRECTS} times")


def stated_url(answer: Answer, text: str) -> httpx2.URL:
    """A URL that an answer points to, without any user and password."""
    with contextlib.suppress(httpx2.InvalidURL, ValueError):
        url = answer.url.join(text).copy_with(userinfo=b"", fragment=None)
        if text and url.host and 0 <= (url.port or 0) < 2**16 and len(str(url)) <= _LONGEST_URL:
            return url
    raise RegistryError(f"{host_of(answer.url)} points to something that is not a URL")


async def _retried(
    connections: Connections, url: httpx2.URL, headers: Mapping[str, str], limit: int, form: Mapping[str, str] | None
) -> Answer:
    pauses = iter(PAUSES)
    while True:
        try:
            answer = await connections.exchange(url, headers, limit, form)
        except DroppedError as error:
            failure: UnreachableError = error
            asked = 0.0
        else:
            if answer.status != 429 and answer.status < 500:
                return answer
            fault = "it limits the rate of requests" if answer.status == 429 else "it is failing"
            failure = UnreachableError(host_of(url), f"{fault} (status {answer.status})")
            asked = _retry_after(answer)
        if (pause := next(pauses, None)) is None or asked > _LONGEST_PAUSE:
            raise failure
        # Spread out, so that requests which were turned away together do not return together.
        await asyncio.sleep(max(asked, pause) + random.uniform(0, pause))


def _retry_after(answer: Answer) -> float:
    text = answer.headers.get("Retry-After", "")
    try:
        return float(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
