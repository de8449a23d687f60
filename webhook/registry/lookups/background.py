"""What a command with `--registry` knows of images. A thread fetches each answer once, and a rule waits for it."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from functools import partial
from typing import Self

from webhook.engine.lookups import CallFailed, ImageLookups, ImageQuestion, Pending
from webhook.registry.errors import RegistryError
from webhook.registry.lookups.reader import ImageReader
from webhook.registry.settings import Settings, user_settings


class BackgroundImages(ImageLookups):
    """For use on one thread, inside a `with`. It does not survive a fork."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._reader = ImageReader(settings or user_settings())
        self._answers: dict[ImageQuestion, Future[object]] = {}
        self._started: list[Future[object]] = []
        self._waits = True

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="registries", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        for answer in self._answers.values():
            answer.cancel()
        asyncio.run_coroutine_threadsafe(self._reader.__aexit__(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def answer(self, question: ImageQuestion) -> object:
        future = self._answers.get(question)
        if future is None:
            future = self._answers[question] = asyncio.run_coroutine_threadsafe(
                self._reader.answer(question), self._loop
            )
            self._started.append(future)
        if not (self._waits or future.done()):
            raise Pending({question: partial(asyncio.wrap_future, future)})
        if isinstance(answer := future.result(), RegistryError):
            raise CallFailed(str(answer))
        return answer

    def rehearse(self, attempt: Callable[[], object]) -> bool:
        """Start fetching what a decision asks about images, and say whether it lacks an answer. Its result is lost.

        Raises `Pending` with its other questions, if it has any.
        """
        self._waits = False
        try:
            attempt()
        except Pending as pending:
            if others := {key: fetch for key, fetch in pending.questions.items() if type(key) is not ImageQuestion}:
                raise Pending(others) from None
            return True
        finally:
            self._waits = True
        return False

    def wait(self) -> None:
        """Until every fetch that was started has ended."""
        wait(self._started)
        self._started.clear()

    def read_ahead(self, attempts: Iterable[Callable[[], object]]) -> None:
        """Fetch together all that these decisions ask, so that making them does not wait for one image at a time."""
        while attempts := [attempt for attempt in attempts if self.rehearse(attempt)]:
            self.wait()
