"""The files of a chart: those that helm loads from a folder, and those in a package."""

import io
import os
import posixpath
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Final

from webhook.base.errors import InputError, Problem
from webhook.documents import decode, read_bytes
from webhook.documents.files import unreadable

#: helm's own limit on an unpacked chart.
MAX_CHART_BYTES: Final = 100 * 2**20
MAX_CHART_FILES: Final = 20_000
TOO_LARGE: Final = f"a chart may hold {MAX_CHART_BYTES >> 20} MiB in {MAX_CHART_FILES:,} files"


def chart_files(folder: str, contains: Callable[[str], bool]) -> Iterator[str]:
    """The files that helm would load from a folder, relative to it. A link that `contains` refuses is not entered."""
    ignore_file = os.path.join(folder, ".helmignore")
    readable = os.path.isfile(ignore_file) and contains(ignore_file)
    rules = [line.strip() for line in decode(read_bytes(ignore_file)).split("\n")] if readable else []
    # helm gets the file too, so the rules that are hard to follow are left to it.
    rules = [] if any(rule.startswith("!") for rule in rules) else [r for r in rules if r and not set(r) & set("#[\\")]
    pending, count = [("", [os.path.realpath(folder)])], 0
    while pending:
        prefix, above = pending.pop()
        try:
            entries = sorted(os.scandir(os.path.join(folder, prefix)), key=lambda entry: entry.name)
        except OSError as error:
            raise unreadable(os.path.join(folder, prefix), error) from None
        if (count := count + len(entries)) > MAX_CHART_FILES:
            raise InputError(Problem(TOO_LARGE, "list what is no part of it in .helmignore", folder))
        for entry in entries:
            name, is_folder = prefix + entry.name, os.path.isdir(entry)
            if entry.name == ".git" or (name != ".helmignore" and any(_ignores(r, name, is_folder) for r in rules)):
                continue
            if not is_folder or (entry.is_symlink() and not contains(entry.path)):
                yield name
            elif (real := os.path.realpath(entry)) in above:
                raise InputError(Problem("this link leads to a folder that holds it", "", entry.path))
            else:
                pending.append((name + "/", [*above, real]))


def _ignores(rule: str, name: str, is_folder: bool) -> bool:
    if rule.endswith("/") and not is_folder:
        return False
    rule = rule.removesuffix("/")
    if "/" not in rule:
        return fnmatchcase(posixpath.basename(name), rule)
    rule = rule.removeprefix("/")
    return rule.count("/") == name.count("/") and fnmatchcase(name, rule)


def unpack(package: bytes, file: str) -> dict[str, bytes]:
    """The regular files of a package, by their paths in the chart."""
    import gzip  # Most runs have no package, and save these imports.
    import tarfile
    import zlib

    files = {}
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(package)).read(MAX_CHART_BYTES + 1)
        if len(data) > MAX_CHART_BYTES:
            raise InputError(Problem(TOO_LARGE, "", file))
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            for count, member in enumerate(archive):
                if count > MAX_CHART_FILES:
                    raise InputError(Problem(TOO_LARGE, "", file))
                if member.isreg() and not member.issparse():
                    name = posixpath.normpath(member.name.replace("\\", "/").partition("/")[2])
                    if name.split("/")[0] in ("", ".", "..") or "\0" in name:
                        raise InputError(Problem(f'"{member.name}" lies outside the packaged chart', "", file))
                    files[name] = data[member.offset_data : member.offset_data + member.size]
    except (OSError, EOFError, zlib.error, tarfile.TarError):
        raise InputError(Problem("this is not a packaged chart: it is no gzipped tar file", "", file)) from None
    return files


def pack(files: dict[str, bytes]) -> bytes:
    import tarfile  # As in `unpack`.

    package = io.BytesIO()
    with tarfile.open(fileobj=package, mode="w:gz", compresslevel=0) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(f"chart/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return package.getvalue()
