"""The policies and exceptions among some documents, before they are compiled."""

from collections.abc import Iterable

from msgspec import Struct

from webhook.base.errors import InputError, Problem
from webhook.documents import Document, read_file
from webhook.loading.classify import format_of


class Found(Struct):
    """The policies and exceptions that some names lead to, and what went wrong on the way."""

    documents: list[Document] = []
    problems: list[Problem] = []
    warnings: list[Problem] = []
    #: Those of `documents` that an earlier overlay has too, in another form.
    alternatives: list[Document] = []
    #: The real path of each file that has been dealt with, and whether it led to a policy or to a problem.
    files: dict[str, bool] = {}


def policies_in(file: str) -> list[Document]:
    try:
        documents = read_file(file, strict=True)
    except InputError:
        # A repeated key is a mistake in a policy, but not in a manifest beside it.
        if policies_among(read_file(file)):
            raise
        return []
    return policies_among(documents)


def policies_among(documents: Iterable[Document]) -> list[Document]:
    return [item for document in documents for item in document.items() if format_of(item)]
