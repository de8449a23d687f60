"""Finds what SOPS has encrypted in an object, be it a file of its own, an item of a List or a generated Secret."""

import base64
import re
from typing import Final

from webhook.base.data import JSON, Object

#: A whole encrypted value, so that text which only speaks of one is not taken for it.
_ENCRYPTED = re.compile(r"ENC\[AES256_GCM,data:[^,\s]*,iv:[^,\s]+,tag:[^,\s]+,type:\w+\]")
#: In an env file, SOPS keeps its own records under keys that start so.
_ENV_PREFIX: Final = "sops_"


def without_sops(value: Object) -> Object:
    """The very same object if nothing in it is encrypted, and else a copy without SOPS's own records.

    In the copy, each encrypted value starts with `CIPHERTEXT`.
    """
    if type(value.get("sops")) is dict:
        return {key: item for key, item in value.items() if key != "sops"}
    if value["kind"] == "Secret" and type(data := value.get("data")) is dict:
        found = {key: match[0] for key, item in data.items() if (match := _ENCRYPTED.search(_decoded(item)))}
        if found:
            is_env = f"{_ENV_PREFIX}mac" in found
            kept = {
                key: item for key, item in (data | found).items() if not (is_env and str(key).startswith(_ENV_PREFIX))
            }
            return value | {"data": kept}
    return value


def _decoded(item: JSON) -> str:
    try:
        return base64.b64decode(item).decode(errors="replace") if type(item) is str else ""
    except ValueError:
        return ""
