"""Reading a repository's files where a failure is another step's to report, or where a line may hold a secret."""

from webhook.base.errors import InputError
from webhook.documents import Document, decode, read_bytes, read_documents
from webhook.documents.place import Place


def text_or_empty(file: str) -> str:
    try:
        return decode(read_bytes(file))
    except InputError:
        return ""


def parse_unquoted(data: bytes | str, file: str) -> list[Document]:
    """The documents of a file whose lines are not to be quoted in errors."""
    try:
        return read_documents(data, file)
    except InputError as error:
        raise InputError(*(problem.unquoted() for problem in error.problems)) from None


def mistake(place: Place, message: str, help: str = "", sort: type[InputError] = InputError) -> InputError:
    """An error that names a line without quoting it, as it may hold a literal of a Secret or a password in a URL."""
    return sort(place.problem(message, help).unquoted())
