"""Whatever the short cut reads, it reads as libyaml does, down to the line of each field."""

import json
import os
import random

import pytest

from tests.support import ROOT, shared
from webhook.base.errors import InputError
from webhook.documents import Chunk, Document, decode, split
from webhook.documents.by_line import read_by_line
from webhook.documents.from_yaml import parse_yaml
from webhook.documents.source import SourceText

KEYS = ["a", "b", "c", "d", "e", "f", "g", "h", "on", "1.50", "a.b/c"]
ODD_KEYS = ["<<", "a b", '"q"', "? a", "null", "-a", "a:", "é", "&x a", "- a", "{a}", "a #"]
BLOCKS = ["|", "|-", ">", ">-"]
VALUES = ["x", "1", "yes", "~", "--f=1", "a:b", "'q'", '"a: b"', "[a, {b: c}]", "{}", "a b # c", "é", *BLOCKS]
#: What values and the lines of block scalars are also put together from, at random.
MARKS = [*"aaa1    ,,''\"\"[]{}:#-.=?\\&!|<~%\t\xa0", ", ", "no"]
ODD_VALUES = [
    *("-", "- a", "a:", "a: b", "'open", "close'", "[a,", "]", "&x", "&x |", "*x", "!!str", "!t |", "# c", "|2", "|x"),
    *("|+", "> # c", "[a, {b: 1, b: 2}]", "[!t a]"),
    *(
        "\ta",
        "a\t",
        ".inf",
        '"\\/"',
        '"\\\'"',
        "a\x85b: c",
        "a\u2028- b",
        "...",
        "%",
        "@a",
        "? a",
        ": a",
        "\ufeff",
        "\0",
    ),
]


def marks(rng):
    return "".join(rng.choices(MARKS, k=rng.randint(0, 4)))


def any_value(rng):
    scalars = [(quote := rng.choice(["", "", "'", '"'])) + marks(rng) + quote for _ in range(rng.randint(1, 2))]
    return rng.choice([scalars[0], f"[{', '.join(scalars)}]"])


def any_block(rng):
    lines = [" " * rng.choice([0, 1, 2, 2, 2, 2, 3]) + rng.choice(["", "t", "t", marks(rng)]) for _ in range(5)]
    return "\n".join([rng.choice(BLOCKS), *lines[: rng.randint(0, 5)]])


def lines_of(rng, column, depth, as_list=False):
    for key in rng.sample(KEYS, rng.randint(1, 3)):
        key = rng.choice(ODD_KEYS) if rng.random() < 0.02 else key
        head = " " * column + (rng.choice(["- ", "- ", "-   "]) if as_list else "")
        inner = column
        if not as_list or rng.random() < 0.6:
            inner, head = len(head), f"{head}{key}:"
            if depth and rng.random() < 0.5:
                yield head + rng.choice(["", "", " ", " # c"])
                nested = rng.random() < 0.5
                yield from lines_of(rng, inner + rng.choice([0, 2] if nested else [1, 2, 4]), depth - 1, nested)
                if as_list and rng.random() < 0.5:
                    yield from lines_of(rng, inner, 0)
                continue
        value = rng.choice(ODD_VALUES if rng.random() < 0.05 else VALUES)
        if rng.random() < 0.1:
            value = any_value(rng)
        yield f"{head} {value}"
        if value[-1:] in "|>+-2" and rng.random() < 0.95:
            yield " " * (inner + 2) + "t"
            for _ in range(rng.randint(0, 3)):
                yield " " * (inner + rng.choice([2, 2, 2, 3, 1, 0])) + rng.choice(["t: u", "# t", "", "- t", "\tt"])


def generated(seed):
    """Mostly sound YAML, with now and then a line out of place."""
    rng = random.Random(seed)
    lines = list(lines_of(rng, 0, 3))
    for _ in range(rng.choice([0, 0, 1, 2])):
        at = rng.randrange(len(lines))
        stray = " " * rng.randrange(6) + rng.choice(["", "# c", "word", "- x", "z: 1", "-", *ODD_VALUES])
        lines[at : at + 1] = rng.choice([[stray, lines[at]], [" " + lines[at]], [lines[at][1:]], [lines[at]] * 2])
    return "\n".join(lines) + "\n"


def paths(value, at=()):
    yield at
    for key, child in value.items() if type(value) is dict else enumerate(value) if type(value) is list else ():
        yield from paths(child, (*at, key))


def agrees(text):
    """False if the short cut declines the text."""
    if read_by_line(text) is None:
        return False
    source = SourceText(text, "")
    try:
        ((value, place),) = parse_yaml(source, strict=True, positions=True)
    except InputError as error:
        raise AssertionError(f"libyaml refuses {text!r}: {error}") from None
    slow, (quick,) = Document(value, "", source, place), Chunk(text, "").documents()
    assert json.dumps(quick.value) == json.dumps(value), text
    asked = [*paths(value), ("absent",)]
    assert [quick.line_of(path) for path in asked] == [slow.line_of(path) for path in asked], text
    assert quick.problem(asked[1], "") == slow.problem(asked[1], "")
    return True


@pytest.mark.slow
def test_generated_documents():
    total = 10 * int(os.environ.get("ADMIT_FUZZ_EXAMPLES", 600))
    assert total / 4 < sum(agrees(generated(seed)) for seed in range(total)) < total


@pytest.mark.slow
@pytest.mark.parametrize("make", [any_value, any_block])
def test_generated_values(make):
    rng, total = random.Random(1), 10 * int(os.environ.get("ADMIT_FUZZ_EXAMPLES", 600))
    texts = (rng.choice(["a: ", "a:\n- "]) + make(rng) + rng.choice(["\n", "\nb: 1\n", ""]) for _ in range(total))
    assert total / 10 < sum(map(agrees, texts)) < total


@pytest.mark.parametrize("depth", [60, 101, 199, 201, 400])
def test_nesting_stays_within_the_limit(depth):
    assert agrees("".join(f"{' ' * column}a:\n" for column in range(depth))) == (depth <= 101)


@pytest.mark.slow
def test_real_documents():
    files = [*shared().rglob("*.yaml"), *(ROOT / "policies").rglob("*.yaml")]
    read = [agrees(chunk.text) for file in files for chunk in split(decode(file.read_bytes()), "")]
    assert sum(read) > 0.8 * len(read)


def test_documents_share_no_list_or_map():
    first, second = (read_by_line("a: [1]\n") for _ in range(2))
    first["a"].append(2)
    assert second == {"a": [1]}
