"""All that a rule can ask about beyond its request. Callers supply it, so the engine itself does no I/O."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Final, Protocol, TypeAlias

from msgspec import Struct

from webhook.base.data import JSON, Object
from webhook.engine.target import Target


class Source(Struct, frozen=True):
    """A kind of cluster object that a rule declares it reads. The server keeps a watch for each."""

    group: str
    kind: str
    #: Empty for every namespace, and for a cluster-scoped kind.
    namespace: str = ""
    #: Empty for every name.
    name: str = ""


class ApiCall(Struct, frozen=True):
    """A request to the API server on behalf of a Kyverno policy."""

    #: The URL path, with any query.
    path: str
    method: str = "GET"
    #: JSON text.
    body: str = ""


class UnknownError(Exception):
    """The input cannot show something that a rule needs. The rule's result is `unknown`."""

    def __init__(self, what: str, hint: str) -> None:
        super().__init__(f"{what} is not known")
        #: How the user can supply what is missing.
        self.hint = hint


class CallFailed(Exception):
    """The API server refused a look-up, or did not answer within the limits."""


#: Gets the answer to one question from the cluster.
Fetch: TypeAlias = Callable[[], Awaitable[JSON]]
#: Questions that have no answer yet, in the order in which rules asked them.
Questions: TypeAlias = dict[Hashable, Fetch]

#: How many questions of one request are fetched together. It bounds the request's connections and memory.
MAX_QUESTIONS: Final = 16


class Pending(BaseException):
    """Answers have to be fetched before the request can be decided. `cluster.lookups.fetching` does that.

    A loop over independent items, such as rules, catches it, calls `add_to`, and goes on to collect the questions of
    the other items. It must then raise `Pending` in place of any result. The item that asked is abandoned, so no
    question is ever derived from a missing answer.

    This is not an `Exception`, so that it passes through every rule's error handling.
    """

    def __init__(self, questions: Questions) -> None:
        self.questions = questions

    def add_to(self, questions: Questions) -> None:
        """Add these questions to those collected so far. Raises `Pending` with them all once there are enough."""
        questions.update(self.questions)
        if len(questions) >= MAX_QUESTIONS:
            raise Pending(questions) from None


class Lookups(Protocol):
    """What a rule can ask. Methods never block, run on any thread, and may raise `UnknownError` or `Pending`."""

    def now(self) -> float:
        """Seconds since 1970."""

    def namespace(self, name: str) -> Object:
        """The Namespace with this name."""

    def objects(self, source: Source) -> Sequence[Object]:
        """The objects of a source that some loaded rule declares, each with `apiVersion` and `kind`."""

    def get(self, source: Source, namespace: str, name: str) -> Object | None:
        """One object of a declared source, or None if there is no such object."""

    def parent(self, target: Target, namespace: str, name: str) -> Object | None:
        """The object that a subresource belongs to, as it is now, or None if there is none. Raises `CallFailed`."""

    def call(self, call: ApiCall) -> JSON:
        """The body of the response. Raises `CallFailed`."""
