"""Answers about images, in bounded memory. Only the event loop writes, and any thread may read."""

from collections import OrderedDict
from typing import Final

from msgspec import Struct, json

from webhook.engine.lookups import ImageContents, ImageQuestion
from webhook.kube.signers import Verification

#: What an entry takes besides its JSON.
_ENTRY_BYTES: Final = 1500
#: How many times more memory JSON commonly takes once it is decoded.
_DECODED: Final = 6


class Entry(Struct, frozen=True):
    answer: object
    #: On the monotonic clock. An entry outlives this, so that it can stand in for an answer that does not come.
    fresh_until: float
    size: int


class AnswerCache:
    """When it is full, the entry that was written longest ago goes first. One that would fill it alone is not kept."""

    def __init__(self, limit: int) -> None:
        self._limit, self._size = limit, 0
        self._entries = OrderedDict[ImageQuestion, Entry]()
        self.get = self._entries.get

    def keep(self, question: ImageQuestion, answer: object, fresh_until: float) -> None:
        entry = Entry(answer, fresh_until, _ENTRY_BYTES + _text_bytes(question) + _DECODED * _json_bytes(answer))
        self.drop(question)
        if entry.size > self._limit:
            return
        self._entries[question] = entry
        self._size += entry.size
        while self._size > self._limit:
            self.drop(next(iter(self._entries)))

    def drop(self, question: ImageQuestion) -> None:
        if entry := self._entries.pop(question, None):
            self._size -= entry.size


def _text_bytes(question: ImageQuestion) -> int:
    """A pod's author can write a host of any length."""
    return len(question.image.name) + sum(map(len, question.types or ()))


def _json_bytes(answer: object) -> int:
    if isinstance(answer, Verification):
        return answer.size
    return len(json.encode(answer)) if isinstance(answer, ImageContents) else len(str(answer))
