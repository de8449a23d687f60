"""Against the real kustomize: every field has a line, and editing that line changes the field."""

import os
import re
from pathlib import Path

import pytest

from tests.manifests.repository.trace.generated import Repository
from webhook.base.data import children, dig
from webhook.manifests.repository.model import KustomizeBuild

SEEDS = range(int(os.environ.get("ADMIT_TRACE_SEEDS", 8)))
UNIQUE = re.compile(r"(?:^|v)(7\d{4})$").search


def leaves(value, path=()):
    if type(value) not in (dict, list):
        yield path, value
    for step, child in children(value):
        yield from leaves(child, (*path, step))


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_editing_the_traced_line_changes_the_field(write, built, seed):
    write(Repository(seed).files)
    edits, expected = {}, []
    for number, document in enumerate(built(KustomizeBuild(folder="top"))):
        for path, value in leaves(document.value):
            at = document.locate(path)
            assert at.line, path
            if unique := UNIQUE(str(value)):
                edits[at.file, at.line] = unique[1]
                expected.append((number, path, str(value).replace(unique[1], f"8{unique[1]}")))
    for (file, line), old in edits.items():
        lines = Path(file).read_text().split("\n")
        lines[line - 1] = lines[line - 1].replace(old, f"8{old}")
        Path(file).write_text("\n".join(lines))
    after = built(KustomizeBuild(folder="top"))
    assert len(expected) > 20
    assert [(number, path, str(dig(after[number].value, path))) for number, path, _ in expected] == expected
