"""What reviews see of registries. The client is imported when a rule first asks, so most servers never load it."""

import asyncio
import copy
import time
from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING, Final, Self

from webhook.engine.lookups import MAX_IMAGE_QUESTIONS, CallFailed, ImageLookups, ImageQuestion, Pending

if TYPE_CHECKING:
    from webhook.registry.lookups.served import ImageStore

#: How long a review waits for registries in all, unless its caller says otherwise.
PATIENCE_SECONDS: Final = 5
#: An update also asks about the old object's images.
_MAX_ANSWERS: Final = 2 * MAX_IMAGE_QUESTIONS


class LiveImages(ImageLookups):
    """One instance serves all reviews. A review that has to fetch goes on with a copy, which holds its answers."""

    def __init__(self) -> None:
        self._store: ImageStore | None = None
        self._answers: dict[ImageQuestion, object] = {}
        self._deadline: float | None = None

    async def close(self) -> None:
        if self._store:
            await self._store.close()

    def answer(self, question: ImageQuestion) -> object:
        answer = self._answers.get(question) if self._answers else None
        if answer is None and self._store:
            answer = self._store.known(question)
        if answer is None:
            if len(self._answers) >= _MAX_ANSWERS:
                raise CallFailed(f"one review may ask registries at most {_MAX_ANSWERS} questions")
            raise Pending({question: partial(self._fetch, question, PATIENCE_SECONDS)})
        if isinstance(answer, Exception):
            raise CallFailed(str(answer))
        return answer

    async def with_answers(self, questions: Collection[ImageQuestion], patience: float) -> Self:
        """A copy with these answers too. `patience` counts from a review's first call."""
        self._open()
        mine = copy.copy(self)
        mine._deadline = self._deadline or time.monotonic() + patience
        seconds = max(mine._deadline - time.monotonic(), 0)
        answers = await asyncio.gather(*(self._fetch(question, seconds) for question in questions))
        mine._answers = self._answers | dict(zip(questions, answers, strict=True))
        return mine

    async def _fetch(self, question: ImageQuestion, seconds: float) -> object:
        return await self._open().fetch(question, seconds)

    def _open(self) -> "ImageStore":
        if self._store is None:
            from webhook.registry.lookups.served import ImageStore
            from webhook.registry.settings import user_settings

            self._store = ImageStore(user_settings())
        return self._store
