"""Text that is YAML only once its variables are filled in, as `{app: ${APP}}` is.

Other characters stand in for the variables' braces while it is read, one for one, so that positions stay right.
"""

import re
from typing import Final

from webhook.base.data import JSON
from webhook.base.errors import InputError
from webhook.documents.document import Document
from webhook.documents.reader import Chunk

_UNNESTED = re.compile(r"\$\{[^{}\n]+\}")
_MASK: Final = str.maketrans("{}", "\ue000\ue001")
_UNMASK: Final = str.maketrans("\ue000\ue001", "{}")


def masked(text: str) -> str:
    return _UNNESTED.sub(lambda match: match[0].translate(_MASK), text)


def unmasked(value: JSON) -> JSON:
    """A value that was read from masked text, with its braces again."""
    if type(value) is dict:
        return {unmasked(key): unmasked(member) for key, member in value.items()}
    if type(value) is list:
        return [unmasked(item) for item in value]
    return value.translate(_UNMASK) if type(value) is str else value


def parse_around_variables(chunk: Chunk) -> list[Document] | None:
    """The documents of a chunk, or None if its variables are not all that keeps it from being YAML."""
    try:
        documents = Chunk(masked(chunk.text), chunk.file, chunk.line).documents(positions=True)
    except InputError:
        return None
    for document in documents:
        document.value = unmasked(document.value)
    return documents
