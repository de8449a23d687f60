"""The policies that ship with Admit, by their `builtin:` names.

Paths are strings here, since importing pathlib would add 3% to the start-up of `admit check`.
"""

import os
from typing import Final

from webhook.base.errors import InputError, Problem
from webhook.base.text import suggest
from webhook.documents import Document, find_files, read_bytes, read_file

PREFIX: Final = "builtin:"
_PACKAGE: Final = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
_IN_WHEEL: Final = os.path.join(_PACKAGE, "bundled")
#: A wheel has them inside the package, and a checkout beside it.
FOLDER: Final = _IN_WHEEL if os.path.isdir(_IN_WHEEL) else os.path.join(os.path.dirname(_PACKAGE), "policies")
#: A file of this name in a set's folder lists, one to a line, the policies and sets that it takes in besides.
_INCLUDES: Final = "includes.txt"


def _policy_files(folder: str) -> list[str]:
    return [file for file in find_files([folder], suffixes=(".yaml",)) if not file.endswith(".test.yaml")]


def name_of(path: str) -> str:
    return PREFIX + os.path.relpath(path, FOLDER).removesuffix(".yaml").replace(os.sep, "/")


def bundled_names() -> list[str]:
    """The name of every set and every policy."""
    policies = [name_of(file).split("/") for file in _policy_files(FOLDER)]
    return sorted({"/".join(parts[:length]) for parts in policies for length in range(1, len(parts) + 1)})


def name_ending_in(end: str) -> str:
    """The name of a set or a policy of which `end` is the last part, or parts. Empty if there is none."""
    return next((name for name in bundled_names() if name.endswith((f"/{end}", f":{end}"))), "")


def bundled_files(name: str) -> list[str]:
    """The file of a policy, or the files of a set."""
    parts = name.removeprefix(PREFIX).rstrip("/").split("/")
    path = os.path.join(FOLDER, *parts)
    if name.startswith(PREFIX) and all(part.replace("-", "").isalnum() and len(part) < 100 for part in parts):
        if os.path.isfile(path + ".yaml"):
            return [path + ".yaml"]
        if os.path.isdir(path):
            includes = os.path.join(path, _INCLUDES)
            included = read_bytes(includes).decode().split() if os.path.isfile(includes) else []
            return list(dict.fromkeys([*(f for each in included for f in bundled_files(each)), *_policy_files(path)]))
    help = f'did you mean "{meant}"?' if (meant := name_ending_in(parts[-1])) else suggest(name, bundled_names())
    raise InputError(Problem(f'no bundled policy or set is named "{name}"', help or "`admit policies` lists them"))


def bundled_documents(name: str) -> list[Document]:
    return [document for file in bundled_files(name) for document in read_file(file, strict=True)]
