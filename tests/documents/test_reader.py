"""The reader's values, positions, errors and limits. test_kubectl.py holds it to the real thing."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webhook.base.errors import InputError
from webhook.documents import Document, dump_yaml, limits, read_documents

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def values(text, **options):
    return [document.value for document in read_documents(text, "f.yaml", **options)]


def problem(text, **options):
    with pytest.raises(InputError) as caught:
        values(text, **options)
    return caught.value.problems[0]


TEXT = "# café\nname: Zoë\n---\nlist:\n  - |\n    a\n    b\n"


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(TEXT.encode(), id="utf-8"),
        pytest.param(TEXT.encode("utf-8-sig"), id="bom"),
        pytest.param(TEXT.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(TEXT.replace("\n", "\r").encode(), id="cr"),
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-16"), id="powershell"),
        pytest.param(("\ufeff" + TEXT).encode("utf-16-be"), id="utf-16-be"),
        pytest.param(TEXT.replace("---\n", "---  \n\ufeff").encode(), id="joined-files"),
        pytest.param(TEXT.rstrip().encode(), id="no-final-newline"),
    ],
)
def test_files_as_they_are_saved(data):
    first, second = read_documents(data, "f")
    assert [first.value, second.value] == [{"name": "Zoë"}, {"list": ["a\nb\n"]}]
    assert [first.line, second.line, second.line_of(("list", 0))] == [2, 4, 5]


YAML = """\
---
# nothing
---
base: &base
  cpu: 1
spec:
  note: "é\u2028😀"
  limits:
    <<: *base
    memory: 2
  items:
  - a: 1
    b: [x,
        y]
"""
JSON = '\n{"a": {"b": [1,\n\t{"c": "}\\"",\n\t"d": 2}]}}\n{\n"e": 1}'


@pytest.mark.parametrize(
    ("text", "index", "path", "line"),
    [
        pytest.param(YAML, 0, (), 4, id="root"),
        pytest.param(YAML, 0, ("spec", "limits"), 8, id="a-map-is-at-its-key"),
        pytest.param(YAML, 0, ("spec", "limits", "memory"), 10, id="after-wide-characters"),
        pytest.param(YAML, 0, ("spec", "limits", "cpu"), 5, id="merged-from-an-anchor"),
        pytest.param(YAML, 0, ("spec", "items", 0, "b", 1), 14, id="flow-list"),
        pytest.param(YAML, 0, ("spec", "items", 0, "c", "d"), 12, id="absent"),
        pytest.param(JSON, 0, ("a", "b", 1, "d"), 4, id="json"),
        pytest.param(JSON, 0, ("a", "b", 1, "z"), 3, id="json-absent"),
        pytest.param(JSON, 1, ("e",), 6, id="json-in-a-row"),
        pytest.param("#\n" * 5000 + "a:\n  b: 1", 0, ("a", "b"), 5002, id="far-down"),
    ],
)
def test_line_of(text, index, path, line):
    assert read_documents(text, "f")[index].line_of(path) == line


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("a: foo && X", id="plain"),
        pytest.param("a: foo\n   && bar\n\n   || X", id="plain-over-lines"),
        pytest.param("a: 'it''s '' X'", id="single-quoted"),
        pytest.param('a: "\\"q\\"\\t\\u00e9\\x20 \\\n   X"', id="double-quoted"),
        pytest.param("a: >- # note\n  foo\n\n    bar\n  baz X\n", id="folded"),
        pytest.param("a: |2\n   foo\n  X\n", id="literal"),
        pytest.param("a: &name !!str X", id="anchor-and-tag"),
        pytest.param('{"a": "\\ud83d\\ude00\\n X"}', id="json"),
    ],
)
def test_caret_inside_a_string(text):
    (document,) = read_documents(text, "f")
    found = document.problem(("a",), "wrong", offset=document.value["a"].index("X"))
    assert found.source == text.split("\n")[found.line - 1]
    assert found.source[found.column - 1] == "X"


def test_caret_on_key_and_value():
    (document,) = read_documents("spec:\n  action: Denny\n", "f")
    carets = [document.problem(("spec", "action"), "m", key=key) for key in (True, False)]
    assert [(p.line, p.column, p.width) for p in carets] == [(2, 3, 6), (2, 11, 5)]


def test_a_value_without_text_names_the_field():
    assert str(Document({}, "Policy x").problem(("rules", 0), "wrong")) == "Policy x: error: rules[0]: wrong"


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        pytest.param("a: 1\n---\nb: c: d", 3, "mapping values are not allowed", id="syntax"),
        pytest.param('a: 1\nb: "x\nc: 2\n', 2, "unexpected end of stream", id="open-quote"),
        pytest.param("a:\n\tb: 1", 2, "cannot start any token", id="tab"),
        pytest.param("a: 1\n...\nb: 2", 3, "document start", id="document-that-kubectl-would-drop"),
        pytest.param("a: 1\n--- b: 2", 2, "only a comment", id="text-after-separator"),
        pytest.param("é: 1\nb: \x07", 2, "control characters", id="control-character"),
        pytest.param("a: &x 1\n---\nb: *x", 3, "no anchor", id="anchor-of-another-document"),
        pytest.param('{"a": 1}\n{"b": ]', 2, "invalid JSON", id="second-json"),
        pytest.param("a: \ud800", 1, "not valid Unicode", id="surrogate"),
        pytest.param("a:\n  <<: 1", 2, "takes a map", id="merge-of-a-scalar"),
    ],
)
def test_errors(text, line, message):
    found = problem(text)
    assert (found.file, found.line) == ("f.yaml", line)
    assert message in found.message


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("text", "place", "said"),
    [
        ("a:\xa0b\nc: d\n", (1, 3), "this no-break space as text"),
        ("a:\n  b:\n\xa0\xa0\xa0\xa0c: 1\n  d: 2\n", (3, 1), "this no-break space as text"),
        ("a:\n  b: [c]\u200b\n", (2, 9), "this zero width space as text"),
        ("```yaml\na: b\n```\n", (1, 1), "Markdown code fence"),
        ("a:\n  b: 1\n<<<<<<< HEAD\n  c: 1\n=======\n  c: 2\n>>>>>>> x\n", (3, 1), "merge conflict"),
        ("a: b\xa0c\nd: e: f\n", (2, 5), "mapping values are not allowed"),
    ],
    ids=["after-key", "margin", "line-end", "fence", "conflict", "not-to-blame"],
)
def test_pasted_text_that_does_not_parse_is_told_why(text, place, said, strict):
    found = problem(text, strict=strict)
    assert (found.line, found.column) == place and said in str(found)


@pytest.mark.parametrize(
    ("text", "place", "said"),
    [
        ("é: [a, \u201cdefault\u201d]\n", (1, 8), "curly quote"),
        ("a:\n  - \u2018nginx:*\u2019\n", (2, 5), "curly quote"),
        ("a: default\xa0\n", (1, 11), "no-break space"),
        ("a:\n\xa0\xa0b: c\n", (2, 1), "no-break space"),
    ],
)
def test_a_word_that_would_be_misread_is_refused_in_admits_own_files(text, place, said):
    found = problem(text, strict=True)
    assert (found.line, found.column) == place and said in found.message
    assert values(text)


@pytest.mark.parametrize(
    "value", ["\u201ca b\u201d", "\u201ca\u201d/\u201cb\u201d", "a b\xa0", "10\xa0MB", "'\u201ca\u201d'", "|\n  \xa0a"]
)
def test_typography_in_prose_and_in_quotes_stays(value):
    assert values(f"a: {value}\n", strict=True) == values(f"a: {value}\n")


@pytest.mark.parametrize(
    "text",
    [
        "name: \u201c禁止使用最新标签\u201d\n",
        "name: \u3000タグが必要です\n",
        "name: ห้ามใช้\u200b\n",
        "rules:\n- match: {a: [b]}\n  message: \u201elatest\u201c\n",
        "description: \xa0Indented prose\nreason: INC-1\xa0\n",
        "metadata:\n  annotations:\n    policies.kyverno.io/title: \u201cTags\u201d\n",
    ],
)
def test_other_scripts_and_text_for_people_may_have_any_typography(text):
    assert values(text, strict=True) == values(text)


@pytest.mark.parametrize(
    "text",
    [
        "message: a\nname: \u201cb\u201d\n",
        "names: [message, \u201cb\u201d]\n",
        "match:\n  annotations: {a: \u201cb\u201d}\n",
        "metadata:\n  annotations:\n    a: b\n    \u201cc\u201d: d\n",
    ],
)
def test_a_word_beside_text_for_people_is_still_refused(text):
    assert "curly quote" in problem(text, strict=True).message


def test_an_error_does_not_quote_a_secret():
    assert "hunter2" not in str(problem("kind: Secret\ndata:\n  a: hunter2: x\n"))


@pytest.mark.parametrize("text", ["a:\n  b: 1\n  b: 2", '{"a": {\n"b": 1,\n"b": 2}}', "a:\n  b: 1\n  'b': 2"])
def test_duplicate_keys(text):
    assert values(text) == [{"a": {"b": 2}}]
    found = problem(text, strict=True)
    assert (found.line, found.message) == (3, 'duplicate key "b"')


def test_overriding_a_merged_key_is_no_duplicate():
    assert values("a: &a {x: 1}\nb: {<<: *a, x: 2}", strict=True) == [{"a": {"x": 1}, "b": {"x": 2}}]


def test_aliases_share_nothing():
    (value,) = values("a: &a {x: [1]}\nb: *a")
    assert value["a"] == value["b"] and value["a"]["x"] is not value["b"]["x"]


@pytest.mark.parametrize("wrap", ["{}", '{{"a": {}}}'], ids=["yaml", "json"])
def test_nesting_up_to_the_limit(wrap):
    def nested(depth):
        depth -= wrap != "{}"
        return wrap.format("[" * depth + "1" + "]" * depth)

    assert limits.depth_of(values(nested(limits.MAX_DEPTH))[0]) == limits.MAX_DEPTH
    assert problem(nested(limits.MAX_DEPTH + 1)).message == limits.TOO_DEEP


SCALARS = st.text("0123456789+-._eExXoOb:yYnN~<=# ", max_size=8) | st.text(max_size=12) | st.text("a \n", max_size=6)
DATA = st.recursive(
    SCALARS | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e9, 1e9).filter(lambda x: x % 1),
    lambda inner: st.lists(inner | st.none(), max_size=4) | st.dictionaries(SCALARS, inner, max_size=4),
    max_leaves=12,
)


@SEEDED
@given(DATA)
@pytest.mark.slow
def test_dumped_values_read_back(value):
    assert json.dumps(values(dump_yaml(value))) == json.dumps([value])


PIECES = ["a", ": ", "- ", "\n", "  ", "&x ", "*x", "<<", "[", "]", "{", "}", '"', "'", "|", "---", "!!int ", "? ", ","]


@settings(SEEDED, max_examples=600)
@given(st.lists(st.sampled_from(PIECES) | SCALARS, max_size=14).map("".join), st.booleans())
@pytest.mark.slow
def test_any_text_gives_json_or_an_input_error(text, strict):
    try:
        documents = read_documents(text, "f", strict=strict)
    except InputError as error:
        assert error.problems[0].line >= 1
        return
    for document in documents:
        assert json.loads(json.dumps(document.value, allow_nan=False)) == document.value
        assert document.problem(("a", 0), "m", offset=1).line >= 1
