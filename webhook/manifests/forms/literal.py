"""The objects that kubectl would apply from a file which Admit reads as a template, a paste or `describe` text.

Those readings drop text: a Jinja comment, say, can open and close inside two YAML comments. kubectl drops nothing, so
each object that it would apply, and that Admit's reading does not account for, is checked as well.
"""

import re
from collections.abc import Iterable, Iterator

from webhook.base.data import JSON, OTHER_KEYS, Unknown, dig
from webhook.base.errors import InputError
from webhook.documents import Chunk, split
from webhook.documents.limits import LimitError
from webhook.kube.schema.decode import SchemaProblem, conform, is_usable
from webhook.manifests.manifest import Manifest
from webhook.manifests.objects import find_objects

_TAG = re.compile(r"\{[{%#]").search
_BLOCK_TAG = re.compile(r"^[ \t]*\{[%#]", re.MULTILINE).search
_END_OF_DOCUMENT = re.compile(r"^\.\.\.(?:\s|$)", re.MULTILINE)


def overlooked_chunks(text: str, file: str, seen: Iterable[Manifest], tags_in_strings: bool) -> Iterator[Chunk]:
    """The chunks of `text` with an object that is not among those `seen`.

    `tags_in_strings` says that the file is surely a template, so that a string with a tag is not meant literally.
    """
    by_line: dict[int, list[JSON]] = {}
    for manifest in seen:
        by_line.setdefault(manifest.line, []).append(manifest.value)
    for whole in split(text, file):
        chunk = Chunk(_END_OF_DOCUMENT.split(whole.text, maxsplit=1)[0], file, whole.line)
        try:
            documents = chunk.documents(positions=True)
        except LimitError:
            # kubectl's limits are higher than Admit's, so it may well apply this chunk.
            yield chunk
            continue
        except InputError:
            if _BLOCK_TAG(chunk.text):
                # kubectl stops here, and what follows may be truly commented out.
                return
            continue
        objects = [each for document in documents for each in find_objects(document) if type(each) is Manifest]
        if any(
            _can_be_applied(each)
            and not any(_stands_for(other, each.value, tags_in_strings) for other in by_line.get(each.line, ()))
            for each in objects
        ):
            yield chunk


def _can_be_applied(manifest: Manifest) -> bool:
    """Whether an API server could store the object just as it is written."""
    value = manifest.value
    problems: list[SchemaProblem] = []
    conform(value, problems)
    named = any(dig(value, ("metadata", key)) for key in ("name", "generateName"))
    return named and is_usable(problems) and not _TAG(value["apiVersion"] + value["kind"])


def _stands_for(partial: JSON, literal: JSON, tags_in_strings: bool) -> bool:
    """Whether `literal` is one of the values that `partial` stands for."""
    if type(partial) is Unknown or (tags_in_strings and type(literal) is str and _TAG(literal)):
        return True
    if type(partial) is type(literal) is dict:
        keys = (partial.keys() | literal.keys()) - {OTHER_KEYS}
        return all(_stands_for(dig(partial, (key,)), literal.get(key), tags_in_strings) for key in keys)
    if type(partial) is type(literal) is list:
        pairs = zip(partial, literal, strict=False)
        return len(partial) == len(literal) and all(_stands_for(*pair, tags_in_strings) for pair in pairs)
    return bool(partial == literal)
