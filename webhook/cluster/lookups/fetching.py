"""What watched and listed look-ups share: fetching a decision's questions together, and the guard on Secrets."""

import asyncio
import copy
import functools
import posixpath
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Collection, Hashable
from itertools import islice
from typing import Final, Self, TypeAlias, TypeVar, cast
from urllib.parse import unquote

from msgspec import Struct

from webhook.base.data import JSON
from webhook.base.errors import ClusterError
from webhook.cluster.lookups.images import PATIENCE_SECONDS, LiveImages
from webhook.engine.lookups import MAX_QUESTIONS, Fetch, ImageQuestion, Lookups, Pending, Questions, Source

T = TypeVar("T")
#: Calls a function somewhere else, such as on a worker thread.
Runner: TypeAlias = Callable[[Callable[[], T]], Awaitable[T]]
REFUSAL: Final = "policies may not read the Secrets of Admit's own namespace"


class OwnSecrets(Struct, frozen=True):
    """The one guard on Admit's own Secrets. RBAC lets Admit read its CA's key, and policies borrow its access."""

    #: Empty if Admit keeps no Secret, and then nothing is refused.
    namespace: str

    def reached_by(self, path: str) -> bool:
        """Whether a path on the API server leads to them, however it is escaped."""
        return bool(self.namespace) and f"/namespaces/{self.namespace}/secrets" in posixpath.normpath(unquote(path))

    def include(self, source: Source) -> bool:
        """Whether a source that a rule declares names them."""
        is_secret = (source.group, source.kind) == ("", "Secret")
        return is_secret and self.reached_by(f"/api/v1/namespaces/{source.namespace}/secrets")


class LiveLookups(Lookups):
    """Look-ups in a cluster, with the answers that have been fetched so far."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, JSON] = {}

    @abstractmethod
    async def fetch(self, questions: Questions) -> Self:
        """Fetch answers, to the first of these questions at least, and return the look-ups that hold them."""

    def _answer(self, question: Hashable, fetch: Fetch) -> JSON:
        """What `fetch` returned, or the `ClusterError` that it raised. Raises `Pending` until it has run."""
        if question not in self._answers:
            raise Pending({question: fetch})
        return self._answers[question]

    async def _store(self, questions: Questions, limit: int = MAX_QUESTIONS) -> None:
        """Fetch the answers to the first `limit` questions, all at once."""

        async def store(question: Hashable) -> None:
            try:
                self._answers[question] = await questions[question]()
            except ClusterError as error:
                self._answers[question] = error

        await asyncio.gather(*map(store, islice(questions, limit)))


async def decide_with_answers(
    attempt: Callable[[Lookups], T],
    lookups: Lookups,
    run: Runner[T | Pending] | None = None,
    patience: float = PATIENCE_SECONDS,
) -> tuple[T, Lookups]:
    """The result of the first `attempt` that leaves no question open, and the look-ups that hold its answers.

    Each attempt is made through `run`, if that is given. One that raises `Pending` must have changed nothing.
    `patience` is how many seconds registries have to answer.
    """
    while True:
        work = functools.partial(_try, attempt, lookups)
        outcome = await run(work) if run else work()
        if not isinstance(outcome, Pending):
            return outcome, lookups
        lookups = await _with_answers(lookups, outcome.questions, patience)


async def _with_answers(lookups: Lookups, questions: Questions, patience: float) -> Lookups:
    """The cluster is asked first, since its answers may show that a rule about images does not apply."""
    if of_cluster := {question: fetch for question, fetch in questions.items() if type(question) is not ImageQuestion}:
        assert isinstance(lookups, LiveLookups)
        return await lookups.fetch(of_cluster)
    assert isinstance(lookups.images, LiveImages)
    mine = copy.copy(lookups)
    mine.images = await lookups.images.with_answers(cast(Collection[ImageQuestion], questions), patience)
    return mine


def _try(attempt: Callable[[Lookups], T], lookups: Lookups) -> T | Pending:
    try:
        return attempt(lookups)
    except Pending as pending:
        return Pending(pending.questions)  # Without the traceback, which would hold the request while it waits.
