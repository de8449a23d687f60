"""The policies that ship with Admit, by their `builtin:` names."""

from pathlib import Path
from typing import Final

from webhook.base.errors import InputError, Problem
from webhook.base.text import suggest
from webhook.documents import Document, read_file

PREFIX: Final = "builtin:"
_PACKAGE: Final = Path(__file__).resolve().parent.parent
#: A wheel has them inside the package, and a checkout beside it.
FOLDER: Final = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent / "policies"
#: A file of this name in a set's folder lists, one to a line, the policies and sets that it takes in besides.
_INCLUDES: Final = "includes.txt"


def _policy_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*.yaml") if not file.name.endswith(".test.yaml"))


def name_of(file: Path) -> str:
    return PREFIX + file.relative_to(FOLDER).with_suffix("").as_posix()


def bundled_names() -> list[str]:
    """Every set and every policy."""
    files = _policy_files(FOLDER)
    folders = {folder for file in files for folder in file.parents if FOLDER in folder.parents}
    return sorted(map(name_of, [*folders, *files]))


def bundled_files(name: str) -> list[Path]:
    """The file of a policy, or the files of a set."""
    parts = name.removeprefix(PREFIX).rstrip("/").split("/")
    path = FOLDER.joinpath(*parts)
    if name.startswith(PREFIX) and all(part.replace("-", "").isalnum() and len(part) < 100 for part in parts):
        if path.with_suffix(".yaml").is_file():
            return [path.with_suffix(".yaml")]
        if path.is_dir():
            included = (path / _INCLUDES).read_text("utf-8").split() if (path / _INCLUDES).is_file() else []
            return list(dict.fromkeys([*(f for each in included for f in bundled_files(each)), *_policy_files(path)]))
    names = bundled_names()
    by_last_part = [each for each in names if each.endswith((f"/{parts[-1]}", f":{parts[-1]}"))]
    help = f'did you mean "{by_last_part[0]}"?' if by_last_part else suggest(name, names)
    raise InputError(Problem(f'no bundled policy or set is named "{name}"', help or "`admit policies` lists them"))


def bundled_documents(name: str) -> list[Document]:
    return [document for file in bundled_files(name) for document in read_file(str(file), unique_keys=True)]
