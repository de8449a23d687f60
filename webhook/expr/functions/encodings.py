"""Functions that read data out of text, such as a ConfigMap's value or an annotation."""

import binascii
from typing import Final

import msgspec

from webhook.base.data import JSON
from webhook.base.errors import InputError
from webhook.documents import read_documents
from webhook.documents.limits import decoded_size
from webhook.expr.budget import BYTES_PER_STEP, Context
from webhook.expr.functions.function import Function


def _parse_json(context: Context, text: str) -> JSON:
    context.spend(decoded_size(text.encode(errors="replace")) // BYTES_PER_STEP)
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        raise ValueError("the text is not JSON") from None


def _parse_yaml(context: Context, text: str) -> JSON:
    context.spend(2 * len(text))
    try:
        documents = read_documents(text, "")
    except InputError:
        raise ValueError("the text is not YAML") from None
    if len(documents) > 1:
        raise ValueError("the text holds more than one YAML document")
    return documents[0].value if documents else None


def _base64_decode(text: str) -> str:
    try:
        data = binascii.a2b_base64(text.replace("\n", "").replace("\r", ""), strict_mode=True)
    except ValueError:
        raise ValueError("the text is not base64") from None
    return data.decode(errors="replace")


FUNCTIONS: Final = (
    Function("parse_json", ("string",), "any", _parse_json, takes_context=True),
    Function("parse_yaml", ("string",), "any", _parse_yaml, takes_context=True),
    Function("base64_decode", ("string",), "string", _base64_decode),
)
