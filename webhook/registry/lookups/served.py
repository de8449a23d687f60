"""What the webhook knows of images: fetches that reviews share, and what is remembered of their answers."""

import asyncio
import time
from collections import Counter
from typing import Final

from webhook.engine.lookups import ImageContents, ImageQuestion
from webhook.kube.signers import Verification
from webhook.registry.errors import NotAllowedError, RegistryError, UnreachableError
from webhook.registry.lookups.cache import AnswerCache
from webhook.registry.lookups.reader import ImageReader, host_for
from webhook.registry.settings import Settings

#: How soon a signature that was removed, or an attestation that was added, is noticed.
FRESH_SECONDS: Final = 120
#: How long "not signed" and errors are remembered.
FAILURE_SECONDS: Final = 10
#: How long a review waits for a newer answer about an image that was verified before.
REFRESH_SECONDS: Final = 1
VERIFIED_BYTES: Final = 48 * 2**20
OTHER_BYTES: Final = 8 * 2**20
#: The fetches that may be under way for one registry.
MAX_RUNNING: Final = 1024


class ImageStore:
    """It is keyed by the whole question, and so by repository, digest and trust settings. No tag's digest is kept."""

    def __init__(self, settings: Settings) -> None:
        self._reader = ImageReader(settings)
        # Apart, so that nobody can push out what is verified by asking for images that are not.
        self._verified, self._others = AnswerCache(VERIFIED_BYTES), AnswerCache(OTHER_BYTES)
        #: Each fetch, and when it began.
        self._running: dict[ImageQuestion, tuple[asyncio.Task[object], float]] = {}
        self._running_at = Counter[str]()

    async def close(self) -> None:
        tasks = [task for task, _ in self._running.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._reader.__aexit__()

    def known(self, question: ImageQuestion) -> object | None:
        """The answer, if it needs no fetch. Any thread may call this."""
        now = time.monotonic()
        if (entry := self._verified.get(question)) and now < entry.fresh_until:
            return entry.answer
        return entry.answer if (entry := self._others.get(question)) and now < entry.fresh_until else None

    async def fetch(self, question: ImageQuestion, seconds: float) -> object:
        """The answer or a `RegistryError`, within `seconds`. The fetch goes on after that, for the next review."""
        if (answer := self.known(question)) is not None:
            return answer
        host, earlier = host_for(question), self._verified.get(question)
        if question not in self._running:
            if self._running_at[host] >= MAX_RUNNING:
                return earlier.answer if earlier else UnreachableError(host, "too many requests are waiting for it")
            self._running_at[host] += 1
            self._running[question] = asyncio.create_task(self._refresh(question, host)), time.monotonic()
        task, began = self._running[question]
        # Counted from when the fetch began, so that reviews do not pile up behind one that has stalled.
        patience = min(seconds, REFRESH_SECONDS) if earlier else seconds
        await asyncio.wait([task], timeout=max(began + patience - time.monotonic(), 0))
        if task.done():
            return task.result()
        return earlier.answer if earlier else UnreachableError(host, f"no answer for {time.monotonic() - began:.1f} s")

    async def _refresh(self, question: ImageQuestion, host: str) -> object:
        try:
            answer = await self._reader.answer(question)
        finally:
            del self._running[question]
            self._running_at -= Counter([host])
        now, earlier = time.monotonic(), self._verified.get(question)
        if isinstance(answer, Verification) and (answer.signed or answer.attestations):
            self._verified.keep(question, answer, now + FRESH_SECONDS)
        elif earlier and isinstance(answer, UnreachableError | NotAllowedError):
            # The failure says nothing of the image, so its pods can still be replaced.
            self._verified.keep(question, answer := earlier.answer, now + FAILURE_SECONDS)
        elif isinstance(answer, RegistryError | Verification):
            self._verified.drop(question)
            self._others.keep(question, answer, now + FAILURE_SECONDS)
        elif isinstance(answer, ImageContents) and question.image.digest:
            self._others.keep(question, answer, now + FRESH_SECONDS)
        return answer
